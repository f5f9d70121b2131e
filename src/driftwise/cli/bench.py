"""`driftwise bench`."""

import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

from driftwise.cli.options import parse_settings
from driftwise.errors import DriftwiseError, DriftwiseWarning

if TYPE_CHECKING:
    from driftwise.reproduce.sweep import Sweep

Format = Literal["table", "markdown", "latex", "csv", "json"]


@Parameter(name="*")
@dataclass(kw_only=True)
class SweepOptions:
    """How to run trials.

    Parameters
    ----------
    seeds
        Train with seeds 0 to N-1.
    trials
        Settings to try by random search, chosen by validation. The first is the default settings.
    preset
        The papers' own networks and step counts, or smaller ones.
    set
        KEY=VALUE, for every method that has that setting. May be repeated.
    data_seed
        Draws the generated data sets, and deals the digits into domains.
    device
        auto, cpu, cuda, cuda:N or mps.
    jobs
        Trials to run at once on this machine; -1 uses every core.
    threads
        Threads for each trial.
    scheduler
        The address of a Dask scheduler to run the trials on.
    out
        The folder that keeps finished trials, from which a stopped run resumes.
    """

    seeds: int = 1
    trials: int = 1
    preset: Literal["compact", "paper"] = "compact"
    set: list[str] | None = None
    data_seed: int = 0
    device: str = "auto"
    jobs: int = 1
    threads: int = 1
    scheduler: str | None = None
    out: Path = Path("driftwise-bench")

    def sweep(self) -> "Sweep":
        from driftwise.reproduce.sweep import Sweep

        options = dict(vars(self))
        return Sweep(settings=parse_settings(options.pop("set")), **options)


def bench(
    datasets: list[str],
    /,
    *,
    methods: str = "erm,lssae,dpnets",
    options: SweepOptions | None = None,
    format: Format = "table",
    json: bool = False,
) -> int:
    """Run methods on the field's benchmarks.

    Parameters
    ----------
    datasets
        Names from `driftwise datasets`, or `all` for every one that is present.
    methods
        Names separated by commas, or `all`. One of your own is file.py:Class.
    format
        How to print the results.
    json
        The same as --format json.
    """
    from driftwise.reproduce.tables import render

    sweep = (options or SweepOptions()).sweep()
    grid = sweep.grid(_expand(datasets), split_methods(methods))
    status = exit_status(sweep)
    print(render(grid, "json" if json else format))
    return status


def split_methods(written: str) -> list[str]:
    from driftwise.methods.registry import BUILT_IN

    names = [name for part in written.split(",") if (name := part.strip())]
    if not names:
        raise DriftwiseError("--methods is empty. Name some, as in --methods erm,dpnets.")
    return list(dict.fromkeys(each for name in names for each in (BUILT_IN if name == "all" else [name])))


def exit_status(sweep: "Sweep") -> int:
    """1 if a trial failed. Where a mistake of the user's stopped every trial, that is raised."""
    if not sweep.failures:
        return 0
    if not sweep.any_finished and all(isinstance(error, DriftwiseError) for error in sweep.failures):
        raise DriftwiseError("No trial finished. Mend the cause given above, and run this again.")
    print(
        f"Trials that failed: {len(sweep.failures)}. Running this again retries only those.", file=sys.stderr
    )
    return 1


def _expand(datasets: list[str]) -> list[str]:
    from driftwise.datasets import CATALOG

    datasets = [name for names in datasets for name in names.split(",") if name]  # as --methods is written
    present = [name for name, entry in CATALOG.items() if entry.present]
    if "all" in datasets and (absent := [name for name in CATALOG if name not in present + datasets]):
        message = f"Not measured, for lack of data: {', '.join(absent)}. See `driftwise datasets`."
        warnings.warn(message, DriftwiseWarning, stacklevel=2)
    return list(dict.fromkeys(each for name in datasets for each in (present if name == "all" else [name])))
