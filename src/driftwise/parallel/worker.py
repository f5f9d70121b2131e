"""How one task reaches a process that has only driftwise, and what happens to it there."""

import inspect
import io
import pickle
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from driftwise.data.images import Images, PixelSource
from driftwise.errors import DriftwiseWarning
from driftwise.progress import show_progress

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_IMAGES_AT_A_TIME = 1024


def pack(value: Any, *, with_pixels: bool = False) -> bytes:
    """Pickle a value along with the code that it uses from the user's own files.

    With `with_pixels`, images that are read from files on demand are read now.
    """
    buffer = io.BytesIO()
    pickler = _Pickler(buffer, with_pixels)
    try:
        pickler.dump(value)
    finally:
        for module in pickler.by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, with_pixels: bool) -> None:
        super().__init__(file)
        self.with_pixels = with_pixels
        self.by_value: list[ModuleType] = []
        self.pixels: dict[int, np.ndarray] = {}

    def reducer_override(self, value: Any) -> Any:
        if self.with_pixels and isinstance(value, Images) and type(value.source) is not np.ndarray:
            if id(value.source) not in self.pixels:
                self.pixels[id(value.source)] = _read_all(value.source)
            return Images, (self.pixels[id(value.source)], value.index)
        if inspect.isclass(value) or inspect.isfunction(value):
            self._carry_if_loose(sys.modules.get(value.__module__))
        elif inspect.ismodule(value):
            self._carry_if_loose(value)
        return super().reducer_override(value)

    def _carry_if_loose(self, module: ModuleType | None) -> None:
        """Send a module by value if it is a single file that no installer put in place."""
        file = getattr(module, "__file__", None) or ""
        if module is None or module.__package__ or not file.endswith(".py"):
            return
        if any(Path(file).is_relative_to(folder) for folder in _INSTALLED):
            return
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self.by_value.append(module)


def _read_all(source: PixelSource) -> np.ndarray:
    index = np.arange(source.shape[0])
    pixels = np.empty(source.shape, source[index[:1]].dtype)
    for start in range(0, len(index), _IMAGES_AT_A_TIME):
        batch = index[start : start + _IMAGES_AT_A_TIME]
        pixels[batch] = source[batch]
    return pixels


@dataclass(frozen=True)
class Call:
    index: int
    function: Callable[[Any, Any], Any]
    key: Hashable
    task: Any
    threads: int
    torch: bool = True


@dataclass(frozen=True)
class Reply:
    """A call's result or exception, and the warnings that another process kept for the caller."""

    index: int
    result: Any
    warnings: tuple[Warning, ...] = ()


def attempt(call: Call, data: Any) -> Reply:
    try:
        with _thread_limit(call.threads, call.torch), show_progress(False):
            return Reply(call.index, call.function(data, call.task))
    except Exception as error:
        return Reply(call.index, error)


def attempt_elsewhere(call: Call, data: Any) -> Reply:
    """`attempt`, with an outcome that can be sent back to the caller."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DriftwiseWarning)
        result = attempt(call, data).result
    if isinstance(result, Exception):
        result = _portable(result)
    messages = dict.fromkeys((item.category is DriftwiseWarning, str(item.message)) for item in caught)
    kept = tuple((DriftwiseWarning if ours else UserWarning)(message) for ours, message in messages)
    return Reply(call.index, result, kept)


def _portable(error: Exception) -> Exception:
    """The error with its traceback as a note; or a stand-in, if it would not survive pickling."""
    note = "".join(traceback.format_tb(error.__traceback__))
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error


@contextmanager
def _thread_limit(threads: int, with_torch: bool) -> Iterator[None]:
    # A limit reaches only the thread pools that are loaded already.
    import sklearn  # noqa: F401

    with ExitStack() as stack:
        if with_torch:
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(threadpool_limits(threads))
        yield
