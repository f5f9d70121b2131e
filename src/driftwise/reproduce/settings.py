"""The settings of a method on a benchmark: the paper's, then the search's, then the user's."""

import zlib
from typing import Any

import numpy as np

from driftwise.errors import DriftwiseError, suggest
from driftwise.methods.base import Method
from driftwise.methods.limits import search_space
from driftwise.methods.neural import NeuralMethod

_LINEAR = {"evolcircle", "rplate"}
_UNSCALED = {"circle", "circle-c", "moons", *_LINEAR}
_STANDARDIZED = {"sine", "sine-c", "elec2"}

_LSSAE_SETTINGS = ("lr", "batch_size", "kl_static", "kl_covariate", "kl_concept", "alpha")
_LSSAE_TABLE_11 = {
    "circle": (5e-5, 24, 1.0, 1.0, 1.0, 0.05),
    "circle-c": (1e-5, 24, 1.0, 2.0, 1.0, 0.05),
    "sine": (5e-5, 24, 2.0, 1.0, 1.0, 0.05),
    "sine-c": (1e-5, 24, 2.0, 1.0, 1.0, 0.05),
    "rmnist": (1e-3, 48, 2.0, 1.0, 1.0, 0.05),
    "portraits": (1e-5, 24, 0.5, 1.0, 1.0, 0.05),
    "caltran": (5e-5, 24, 1.0, 1.0, 1.0, 0.1),
    "powersupply": (1e-5, 48, 2.0, 1.0, 1.0, 0.1),
}
# From the SYNC authors' program: the loss's weights, and then the schedule.
_SYNC_SETTINGS = ("autoencoder_weight", "dependence_weight", "contrast_weight", "lr", "batch_size", "steps")
_SYNC = {
    "circle": (0.01, 1.0, 0.02, 5e-6, 64, 6000),
    "sine": (0.001, 1.0, 0.001, 1e-5, 64, 10_000),
    "rmnist": (0.005, 0.005, 0.001, 5e-4, 48, 24_000),
    "portraits": (0.001, 0.05, 0.002, 5e-5, 24, 20_000),
    "caltran": (0.005, 0.005, 0.002, 1e-5, 24, 20_000),
    "powersupply": (0.002, 0.001, 0.01, 5e-6, 64, 10_000),
}


def benchmark_settings(method: Method, dataset: str, preset: str) -> dict[str, Any]:
    """The preset and, for the papers' kind of network, what the papers use on this data set."""
    settings: dict[str, Any] = {"preset": preset} if "preset" in method.get_params() else {}
    if not isinstance(method, NeuralMethod):
        return settings
    dataset = dataset.partition(":")[0]
    if dataset in _UNSCALED:
        settings["scaling"] = "none"
    if dataset in _STANDARDIZED:
        settings["scaling"] = "standard"
    if dataset in _LINEAR:
        settings["encoder"] = "linear"
    if dataset in _LSSAE_TABLE_11 and preset == "paper" and method.name == "lssae":
        settings.update(zip(_LSSAE_SETTINGS, _LSSAE_TABLE_11[dataset], strict=True))
    if dataset in _SYNC and method.name == "sync":
        settings.update(zip(_SYNC_SETTINGS[: None if preset == "paper" else 3], _SYNC[dataset], strict=False))
    return settings


def search_changes(method: Method, fixed: dict[str, Any], trials: int) -> list[dict[str, Any]]:
    """The distinct changes that a random search tries. The first is no change beyond the user's own."""
    given = {key: value for key, value in fixed.items() if key in method.get_params()}
    found = [given]
    for trial in range(1, trials):
        # A stream for each setting, so that fixing one leaves the draws of the others as they were.
        drawn = {
            key: space.draw(np.random.default_rng([trial, zlib.crc32(key.encode())]))
            for key, space in search_space(method).items()
        }
        if drawn | given not in found:
            found.append(drawn | given)
    return found


def check_settings_apply(settings: dict[str, Any], methods: list[Method]) -> None:
    known = dict.fromkeys(key for method in methods for key in method.get_params())
    for key in settings:
        if key not in known:
            names = ", ".join(method.name for method in methods)
            raise DriftwiseError(f"--set {key}: no such setting in {names}. {suggest(key, known)}")
