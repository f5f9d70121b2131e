"""One fit of one method with one seed: what identifies it, and its score."""

import hashlib
import inspect
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from driftwise.datasets import Benchmark
from driftwise.errors import TrainingError
from driftwise.methods import Context, Domains, Method, Rows
from driftwise.methods.neural import NeuralMethod
from driftwise.methods.registry import name_of
from driftwise.methods.tuning import SelfTuningMethod
from driftwise.tasks import task_of

# Part of every stored trial's name, so it stays as it is from release to release.
_NAMING_VERSION = "0.1.0"

Probe = Callable[[Any, Benchmark], dict[str, Any]]
"""Looks into a fitted method for a study, and returns plain lists and numbers."""
# Settings that came after a method's first release, with the values at which it does what it did then.
_LATER_SETTINGS = {"linear": {"iterations": 150}}


@dataclass(frozen=True, kw_only=True)
class Trial:
    """Everything that a fit depends on, besides the data.

    Attributes:
        changes: the settings that the user or the search put in place of the preset's.
        selecting: under DPNets' protocol, hold out the newest source domain and leave the target alone.
    """

    dataset: str
    method: Method
    preset: str
    changes: dict[str, Any]
    seed: int
    device: str
    threads: int
    selecting: bool = False
    probe: Probe | None = None

    def describe(self, benchmark: Benchmark) -> dict[str, Any]:
        """What determines the result, as plain data. Revision 0 is left out, as in the oldest trials."""
        revision = revision_of(self.method, benchmark.domains)
        return {
            **({"revision": revision} if revision else {}),
            "version": _NAMING_VERSION,
            "data": benchmark.fingerprint,
            "method": self.method.name,
            "source": _source_hash(type(self.method)),
            "settings": identifying_settings(self.method),
            "seed": self.seed,
            "device": self.device,
            "threads": self.threads,
            "selecting": self.selecting,
            "probe": self.probe and self.probe.__name__,
        }


@dataclass(frozen=True, kw_only=True)
class Score:
    """Accuracies are in percent, and those over several domains are means of the domains.

    Where the targets are numbers, each is a mean absolute error instead.

    Attributes:
        validation: on the intermediate domains or the newest source, if any were held out.
        domains: on each target domain.
        checkpoints: on the intermediate domains as training went on.
    """

    validation: float | None
    domains: dict[str, float]
    seconds: float
    cpu_seconds: float
    checkpoints: list[float] = field(default_factory=list)
    probed: dict[str, Any] = field(default_factory=dict)

    @property
    def accuracy(self) -> float:
        return float(np.mean(list(self.domains.values())))


def run_trial(benchmark: Benchmark, trial: Trial) -> Score:
    started, cpu_started = time.perf_counter(), time.process_time()
    source, intermediate = benchmark.source, benchmark.intermediate
    held_out = intermediate
    if trial.selecting:
        # The fit is not shown this domain, so that it goes just as the winner's refit will.
        source, held_out = source.split(source.periods[-2])
    method = clone(trial.method)
    method.check_periods(source)
    method.fit(
        source,
        Context(seed=trial.seed, device=trial.device, horizon=benchmark.horizon, validation=intermediate),
    )
    checkpoints = method.checkpoints_ if isinstance(method, NeuralMethod) else []
    return Score(
        validation=None if held_out is None else float(np.mean([*_scores(method, held_out).values()])),
        domains={} if trial.selecting else _scores(method, benchmark.target),
        seconds=time.perf_counter() - started,
        cpu_seconds=time.process_time() - cpu_started,
        checkpoints=[100 * checkpoint["accuracy"] for checkpoint in checkpoints],
        probed=trial.probe(method, benchmark) if trial.probe else {},
    )


def name_of_trial(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True, default=repr).encode()).hexdigest()[:24]


def _scores(method: Method, data: Domains) -> dict[str, float]:
    unlabelled = Rows(**{item.name: getattr(data, item.name) for item in fields(Rows)})
    task = task_of(data)
    predictions = np.asarray(task.predictions_of(method, unlabelled))
    if predictions.shape != (len(data), task.n_outputs) or not np.isfinite(predictions).all():
        wanted = "probability for each row and class" if data.classes else "number for each row"
        raise TrainingError(f"{method.name} must return a finite {wanted}.")
    return domain_scores(data, predictions.argmax(axis=1) if data.classes else predictions[:, 0])


def domain_scores(data: Domains, predicted: np.ndarray) -> dict[str, float]:
    """What the papers report of each domain: accuracy in percent, or for numbers the mean absolute error."""
    each = 100 * (predicted == data.y) if data.classes else abs(predicted - data.y)
    return {str(period): float(each[data.period == period].mean()) for period in data.periods}


def _source_hash(method: type[Method]) -> str | None:
    """Of the files that define a user's method. The revision stands for a built-in one."""
    bases = (base for base in method.__mro__ if issubclass(base, Method))
    files = [Path(inspect.getfile(base)) for base in bases if not base.__module__.startswith("driftwise.")]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest() if files else None


def _descends_from(*names: str) -> Callable[[Method, Domains], bool]:
    return lambda method, _: any(name_of(base) in names for base in type(method).__mro__)


def _compact_network_on_images(method: Method, data: Domains) -> bool:
    return isinstance(method, NeuralMethod) and method.preset == "compact" and data.images is not None


def _tunes_itself_on_categories(method: Method, data: Domains) -> bool:
    return isinstance(method, SelfTuningMethod) and any(column.categories for column in data.columns)


def _borrows_absent_classes(method: Method, data: Domains) -> bool:
    n_cells = len(np.unique(data.period * data.n_classes + data.y))
    return (
        _descends_from("dpnets", "protonet", "gi", "drain", "evos")(method, data)
        and n_cells < len(data.periods) * data.n_classes
    )


# Each says whether one change of results reached a method on some data. Add a line with any such change: the
# count is part of a trial's name, so that method runs again and the others still resume.
_CHANGES = (
    _descends_from("auto", "transport"),  # their selection
    _compact_network_on_images,  # design 2
    _descends_from("sde-edg", "evos", "koodos"),  # its rate, its units, and its terms for few weights
    _descends_from("auto", "transport"),  # their trees and candidates
    _tunes_itself_on_categories,  # a fold numbers them as a fit at its origin would
    _descends_from("auto", "transport"),  # scikit-learn's trees, and the careful baselines
    _descends_from("auto", "transport", "tabm"),  # the candidates, their trees and their steps
    _borrows_absent_classes,
)


def revision_of(method: Method, data: Domains) -> int:
    """0 for a method whose results on this data have never changed."""
    return sum(reached(method, data) for reached in _CHANGES)


def identifying_settings(method: Method) -> dict[str, Any]:
    """Without a later setting that changes nothing, so that trials from before it keep their names."""
    later = _LATER_SETTINGS.get(method.name, {}).items()
    return {name: value for name, value in method.get_params().items() if (name, value) not in later}
