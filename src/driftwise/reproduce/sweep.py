"""Methods against benchmarks, over seeds and a random search, resuming from what is stored."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from driftwise.datasets import Benchmark, load_benchmark
from driftwise.datasets.catalog import parse_name
from driftwise.errors import DriftwiseError
from driftwise.methods import Method, make_method
from driftwise.nn.device import resolve_device
from driftwise.parallel import run_tasks
from driftwise.progress import track
from driftwise.reproduce import published
from driftwise.reproduce.published import trivial_scores
from driftwise.reproduce.settings import benchmark_settings, check_settings_apply, search_changes
from driftwise.reproduce.store import TrialStore
from driftwise.reproduce.trial import Probe, Score, Trial, name_of_trial, run_trial
from driftwise.tasks import METRICS, task_of
from driftwise.text_tables import cell


@dataclass(frozen=True)
class Experiment:
    """A method on a data set, with any settings that a study fixes."""

    dataset: str
    method: str | Method
    settings: dict[str, Any] = field(default_factory=dict)
    probe: Probe | None = None


@dataclass(frozen=True)
class Result:
    """An experiment's chosen settings, and its score for each seed that finished.

    `trivial` has the scores of `trivial_scores`, on the data sets of GI's protocol.
    """

    dataset: str
    method: str
    settings: dict[str, Any]
    scores: list[Score]
    trivial: dict[str, float] = field(default_factory=dict)

    @property
    def metric(self) -> str:
        """What `accuracy` and the other figures hold."""
        return parse_name(self.dataset)[0].metric

    @property
    def accuracy(self) -> float | None:
        return mean_or_none([score.accuracy for score in self.scores])

    @property
    def published(self) -> float | None:
        return published.FIGURES.get((self.dataset, self.method))

    @property
    def std(self) -> float | None:
        return float(np.std([score.accuracy for score in self.scores])) if self.scores else None

    @property
    def cell(self) -> str:
        """The accuracy as text, with its spread if there are several seeds."""
        return cell(self.accuracy, self.std if len(self.scores) > 1 else None) if self.scores else "failed"

    def summary(self) -> dict[str, Any]:
        """Means over seeds, with None where no seed finished."""
        scores = self.scores
        domains = scores[0].domains if scores else {}
        return {
            "dataset": self.dataset,
            "method": self.method,
            "seeds": len(scores),
            "accuracy": None,
            self.metric: self.accuracy,
            "std": self.std,
            "published": self.published,
            **({"trivial": self.trivial} if self.trivial else {}),
            "seconds": mean_or_none([score.seconds for score in scores]),
            "cpu_seconds": mean_or_none([score.cpu_seconds for score in scores]),
            "domains": {
                domain: mean_or_none([score.domains[domain] for score in scores]) for domain in domains
            },
            "settings": self.settings,
        }


def mean_or_none(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


@dataclass(kw_only=True)
class Sweep:
    """How trials are run, and where they are kept. The errors of those that fail gather in `failures`.

    Attributes:
        trials: settings to try, the defaults first. The best mean validation accuracy over the seeds wins.
        settings: given to every method that has them, and not searched.
        data_seed: draws the data, which is the same for all `seeds`.
    """

    out: Path
    seeds: int = 1
    trials: int = 1
    preset: str = "compact"
    settings: dict[str, Any] = field(default_factory=dict)
    data_seed: int = 0
    device: str = "auto"
    jobs: int = 1
    threads: int = 1
    scheduler: str | None = None
    failures: list[Exception] = field(default_factory=list, init=False)
    any_finished: bool = field(default=False, init=False)
    _benchmarks: dict[str, Benchmark] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if min(self.seeds, self.trials) < 1 or self.data_seed < 0:
            raise DriftwiseError("--seeds and --trials must be at least 1, and --data-seed at least 0.")

    def benchmark(self, name: str) -> Benchmark:
        if name not in self._benchmarks:
            self._benchmarks[name] = load_benchmark(name, self.data_seed)
        return self._benchmarks[name]

    def grid(
        self, datasets: Sequence[str], methods: Sequence[str], probe: Probe | None = None
    ) -> list[list[Result]]:
        """For each data set, the result of each method that does its task."""
        rows = [
            [Experiment(each, name, probe=probe) for name in self._able(methods, each)] for each in datasets
        ]
        if datasets and methods and not any(rows):
            make_method(methods[0]).check_task(task_of(self.benchmark(datasets[0]).domains))
        results = iter(self.run([experiment for row in rows for experiment in row]))
        return [[next(results) for _ in row] for row in rows if row]

    def _able(self, methods: Sequence[str], dataset: str) -> list[str]:
        task = task_of(self.benchmark(dataset).domains).name
        unable = [name for name in methods if task not in make_method(name).tasks]
        if unable:
            print(f"Left out on {dataset}, which is {task}: {', '.join(unable)}.", file=sys.stderr)
        return [name for name in methods if name not in unable]

    def run(self, experiments: Sequence[Experiment]) -> list[Result]:
        if not experiments:
            return []
        methods = [make_method(experiment.method) for experiment in experiments]
        check_settings_apply(self.settings, list({method.name: method for method in methods}.values()))
        searches = list(map(self._search, experiments, methods))

        contested = [self._for_selection(trial) for search in searches if len(search) > 1 for trial in search]
        validated = iter(self._over_seeds(contested))
        winners = [
            max(search, key=lambda trial: _merit(trial, next(validated))) if len(search) > 1 else search[0]
            for search in searches
        ]
        # Under LSSAE's protocol the winners are in the store already; under DPNets' this is the refit.
        return [
            Result(trial.dataset, trial.method.name, trial.changes, scores, self._trivial(trial.dataset))
            for trial, scores in zip(winners, self._over_seeds(winners), strict=True)
        ]

    def _trivial(self, dataset: str) -> dict[str, float]:
        return trivial_scores(self.benchmark(dataset)) if parse_name(dataset)[0].from_gi else {}

    def _search(self, experiment: Experiment, method: Method) -> list[Trial]:
        usual = benchmark_settings(method, experiment.dataset, self.preset)
        return [
            Trial(
                dataset=experiment.dataset,
                method=make_method(method, **usual | changes),
                preset=self.preset,
                changes=changes,
                seed=0,
                device=self._device(),
                threads=self.threads,
                probe=experiment.probe,
            )
            for changes in search_changes(method, self.settings | experiment.settings, self.trials)
        ]

    def _device(self) -> str:
        """The device by name, so that a GPU's results are not taken for a CPU's."""
        if self.scheduler is None:
            return str(resolve_device(self.device))
        return "cpu" if self.device == "auto" else self.device  # this machine says nothing of the workers

    def _for_selection(self, trial: Trial) -> Trial:
        return replace(trial, selecting=not self.benchmark(trial.dataset).intermediate_periods)

    def _over_seeds(self, trials: list[Trial]) -> list[list[Score]]:
        """Each trial's scores, less the seeds that failed."""
        seeded = [replace(trial, seed=seed) for trial in trials for seed in range(self.seeds)]
        scores = self._scores(seeded)
        return [list(filter(None, scores[at : at + self.seeds])) for at in range(0, len(scores), self.seeds)]

    def _scores(self, trials: list[Trial]) -> list[Score | None]:
        store = TrialStore(self.out)
        descriptions = [trial.describe(self.benchmark(trial.dataset)) for trial in trials]
        names = [name_of_trial(description) for description in descriptions]
        scores = {name: store.get(name) for name in names}
        waiting = list({name: at for at, name in enumerate(names) if scores[name] is None}.values())
        if stored := len(scores) - len(waiting):
            print(f"{stored} of {len(scores)} trials are already in {store.folder}.", file=sys.stderr)
        if waiting:
            store.check_writable()
        tasks = [(trials[at].dataset, trials[at]) for at in waiting]
        finished = run_tasks(run_trial, tasks, self._benchmarks, self.jobs, self.scheduler, self.threads)
        for index, outcome in track(finished, "Trials", len(tasks)):
            at = waiting[index]
            if isinstance(outcome, Exception):
                self._report(trials[at], outcome)
            else:
                store.put(names[at], trials[at], descriptions[at], outcome)
                scores[names[at]] = outcome
        self.any_finished |= any(scores.values())
        return [scores[name] for name in names]

    def _report(self, trial: Trial, error: Exception) -> None:
        self.failures.append(error)
        cause = error.message if isinstance(error, DriftwiseError) else f"{type(error).__name__}: {error}"
        changes = "".join(f", {key}={value}" for key, value in trial.changes.items())
        print(
            f"Failed: {trial.method.name} on {trial.dataset} (seed {trial.seed}{changes}). {cause}",
            file=sys.stderr,
        )


def _merit(trial: Trial, scores: list[Score]) -> tuple[int, float]:
    """Settings that finished every seed come first, and then validation decides."""
    validation = mean_or_none([score.validation or 0.0 for score in scores]) or 0.0
    return len(scores), METRICS[parse_name(trial.dataset)[0].metric].merit(validation)
