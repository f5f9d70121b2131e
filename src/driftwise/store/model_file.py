"""The model file: safetensors arrays, and a JSON manifest that says where each belongs."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from driftwise.errors import DriftwiseError, ModelFileError
from driftwise.io.outputs import OPEN, atomic_write, refuse_foreign
from driftwise.store.format_3 import from_format_3
from driftwise.store.migration import from_format_1, from_format_2
from driftwise.store.records import FORMAT_VERSION

_LONGEST_EMPTY_ARRAY = 100_000
_MOST_HEADER_BYTES = 100_000_000  # safetensors' own limit
_ARRAY_TYPES = {"bool", "float16", "float32", "float64"} | {
    f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)
}


def write_model(path: str | os.PathLike[str], content: dict[str, Any], mode: int = OPEN) -> None:
    """Store nested dictionaries, lists and tuples of arrays, numbers, text and None."""
    refuse_foreign(path, "model")
    arrays: dict[str, np.ndarray] = {}
    manifest = json.dumps({"format_version": FORMAT_VERSION, "content": _flatten(content, arrays)})
    if len(json.dumps(manifest)) + 100 * len(arrays) + 1000 > _MOST_HEADER_BYTES:
        raise DriftwiseError(
            f"Cannot write {path}: the model's text and lists come to more than "
            f"{_MOST_HEADER_BYTES // 10**6} MB, the limit. Shorten very long categories or column names; "
            "in a method of your own, keep numbers in arrays."
        )
    with atomic_write(path, mode) as file:
        file.write(sealed(manifest, arrays))


def sealed(manifest: str, arrays: dict[str, np.ndarray]) -> bytes:
    """The file's bytes. One metadata entry holds checksum and manifest, so that their order is fixed."""
    return safetensors.numpy.save(arrays, {"driftwise": f"{_checksum(manifest, arrays)} {manifest}"})


def read_model(path: str | os.PathLike[str]) -> tuple[dict[str, Any], int]:
    """What `write_model` stored, in today's format, and the version of the format that the file has."""
    manifest, arrays = read_parts(path)
    try:
        parsed = msgspec.json.decode(manifest)
        content, version = _rebuild(parsed["content"], arrays), parsed["format_version"]
        content = from_format_1(content) if version == 1 else content
        content = from_format_2(content) if version <= 2 else content
        return (from_format_3(content) if version <= 3 else content), version
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, MemoryError) as error:
        raise damaged(path, "its manifest does not match its arrays") from error


def read_parts(path: str | os.PathLike[str]) -> tuple[str, dict[str, np.ndarray]]:
    """The manifest and the arrays, once the version and the checksum have been checked."""
    if not Path(path).is_file():
        raise ModelFileError(
            f"There is no model file {path}. Check the path, or make one with `driftwise fit`."
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            checksum, manifest = file.metadata()["driftwise"].split(" ", 1)
            version = int(json.loads(manifest)["format_version"])
            names = file.keys() if version <= FORMAT_VERSION else []
            arrays = {name: np.array(file.get_tensor(name)) for name in names}
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error}. Check the file's permissions.") from error
    except Exception as error:  # safetensors, json and numpy each have errors of their own
        raise damaged(path, "it is cut short, or is not a driftwise model") from error
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has format version {version}, from a newer driftwise; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade driftwise."
        )
    if version < 1 or checksum != _checksum(manifest, arrays):
        raise damaged(path, "it has been altered since it was saved")
    if any(max(array.shape, default=0) > max(array.size, _LONGEST_EMPTY_ARRAY) for array in arrays.values()):
        raise damaged(path, "an empty array claims a huge length")
    return manifest, arrays


def damaged(path: str | os.PathLike[str], reason: str) -> ModelFileError:
    return ModelFileError(f"The model file {path} is damaged: {reason}. Get a fresh copy, or fit it again.")


def _checksum(manifest: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(manifest.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for a value. Every object in it has one key, which says what kind of thing it stands for."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.name in _ARRAY_TYPES:
        arrays[str(len(arrays))] = np.asarray(value, value.dtype.newbyteorder("<"), order="C")
        return {"array": str(len(arrays) - 1)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _flatten(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [_flatten(item, arrays) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise DriftwiseError(
        f"A model file cannot hold {value!r:.80}. A method's settings and state must be made of numeric "
        "arrays, numbers, text, None, lists and dictionaries with text keys."
    )


def _rebuild(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case {"array": str(name)}:
            return arrays.pop(name)  # each once, so that a small file cannot stand for a huge model
        case {"dict": dict(items)}:
            return {key: _rebuild(item, arrays) for key, item in items.items()}
        case {"tuple": list(items)}:
            return tuple(_rebuild(item, arrays) for item in items)
        case {"float": str(text)}:
            return float(text)
        case list():
            return [_rebuild(item, arrays) for item in value]
        case dict():
            raise ValueError("an object of unknown kind")
    return value
