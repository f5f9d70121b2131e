"""A frozen network that `transformers` builds, kept as its configuration and weights."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
import torch

from driftwise.errors import DriftwiseError, require
from driftwise.nn.device import resolve_device

# A stranger's file must not name code, kernels or other models to fetch.
_NOT_KEPT = ("auto_map", "implementation", "quantization", "backbone", "label", "architectures", "dtype")
_LARGEST_SETTING = 5_000_000


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """It is built when it is first used.

    Attributes:
        config: the text of its `config.json`.
        weights: under the names that its makers publish, which every release of `transformers` reads.
    """

    config: str
    weights: dict[str, np.ndarray]
    device: str = "cpu"

    @classmethod
    def fetch(cls, source: str, device: str) -> Self:
        """From a folder, or by name from Hugging Face. Its matrices are kept in half precision."""
        with fetching(source) as transformers, tempfile.TemporaryDirectory() as folder:
            model, loaded = transformers.AutoModel.from_pretrained(
                source, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
            _check_whole(loaded)
            model.save_pretrained(folder)
            weights = {
                name: array.astype(np.float16) if array.ndim > 1 and array.dtype.kind == "f" else array
                for path in Path(folder).glob("*.safetensors")
                for name, array in safetensors.numpy.load_file(path).items()
                if name not in loaded["missing_keys"]
            }
            return cls(json.dumps(_plain(model.config.to_dict())), weights, device)

    def __reduce__(self) -> tuple[Any, ...]:
        """The machine that opens it may lack this one's GPU."""
        return type(self), (self.config, self.weights, "cpu" if self.device == "cpu" else "auto")

    @cached_property
    def module(self) -> Any:
        with _library() as transformers:
            try:
                settings = json.loads(self.config, object_hook=self._checked)
                require(not settings["model_type"].startswith("timm"), "a network of timm")
                config = transformers.AutoConfig.for_model(**_plain(settings))
                with torch.device("meta"):
                    blank = transformers.AutoModel.from_config(config)
                held = sum(array.size for array in self.weights.values())
                require(blank.num_parameters() <= 2 * held, "a network larger than its weights")
                tensors = {name: torch.tensor(array) for name, array in self.weights.items()}
                model, loaded = type(blank).from_pretrained(
                    None, config=config, state_dict=tensors, dtype=torch.float32, output_loading_info=True
                )
                _check_whole(loaded)
            except Exception as error:  # each architecture has errors of its own
                raise DriftwiseError(f"Cannot build the pretrained encoder: {_first_line(error)}") from error
        return model.eval().to(resolve_device(self.device))

    def width_of(self, source: str, features: Callable[[], np.ndarray]) -> int:
        """How many `features` it gives for a trial input, if it gives the same ones twice."""
        subject = f"The encoder {source}, a {self.module.config.model_type},"
        with _library():
            try:
                first, second = features(), features()
            except Exception as error:  # each architecture has errors of its own
                raise DriftwiseError(
                    f"{subject} has a layout that driftwise does not know: {_first_line(error)} Choose "
                    "another --encoder."
                ) from error
        if not np.array_equal(first, second):
            raise DriftwiseError(f"{subject} gives two answers for one input. Choose another --encoder.")
        return first.shape[1]

    def _checked(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Counts that would take forever to build are refused."""
        for name, value in settings.items():
            most = len(self.weights) if "layers" in name or "depth" in name else _LARGEST_SETTING
            counts = [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, int)]
            require(max(counts, default=0) <= most, f"its {name}")
        return settings


def file_of(source: str, name: str) -> Path | None:
    """One of a model's files, which is downloaded if need be; None if it has none."""
    if os.path.exists(source):
        return path if (path := Path(source, name)).is_file() else None
    if source.startswith((".", "/")) or source.endswith((".safetensors", ".pt", ".pth", ".bin")):
        raise DriftwiseError(f"There is no encoder at {source}. Name a folder, or a model on Hugging Face.")
    with fetching(source) as transformers:
        found = transformers.utils.cached_file(source, name, _raise_exceptions_for_missing_entries=False)
    return Path(found) if found else None


def settings_in(source: str, name: str) -> dict[str, Any]:
    """Those of one of a model's JSON files; none if it lacks the file."""
    path = file_of(source, name)
    with fetching(source):
        return dict(json.loads(path.read_bytes())) if path else {}


@contextmanager
def fetching(source: str) -> Iterator[Any]:
    """Gives `transformers`, and turns whatever goes wrong with it into one message."""
    with _library() as transformers:
        try:
            yield transformers
        except DriftwiseError:
            raise
        except Exception as error:  # the hub's client has errors for each way that a network fails
            if os.path.exists(source):
                raise DriftwiseError(
                    f"Cannot read the encoder in {source}: {_first_line(error)} Give a folder that "
                    "transformers can load."
                ) from error
            raise DriftwiseError(
                f"Cannot get {source} from Hugging Face: {_first_line(error)} Check the name and the "
                f"network. Or run `hf download {source} --local-dir FOLDER` elsewhere, and give --encoder "
                "FOLDER."
            ) from error


@contextmanager
def _library() -> Iterator[Any]:
    """Quiet, and with the caller's random state left alone."""
    try:
        import transformers
    except ImportError as error:
        raise DriftwiseError(
            "A pretrained encoder needs an extra: in a checkout, pip install '.[pretrained]'."
        ) from error
    logging: Any = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng([]):
            yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _plain(value) if isinstance(value, dict) else value
        for name, value in settings.items()
        if not str(name).startswith("_") and not any(part in str(name) for part in _NOT_KEPT)
    }


def _check_whole(loaded: dict[str, Any]) -> None:
    """A weight that is missing would be made up at random. The pooler is not used."""
    if lacking := sorted(name for name in loaded["missing_keys"] if "pooler" not in name):
        raise ValueError(f"it lacks the weight {lacking[0]}.")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".") + "."
