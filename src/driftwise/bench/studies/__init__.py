"""The papers' studies. Each runs its trials through a sweep, and gives a table and what its figure shows."""

from collections.abc import Callable
from dataclasses import dataclass

from driftwise.bench.studies import ablations, internals, rotations
from driftwise.bench.studies.panels import Findings
from driftwise.bench.sweep import Sweep
from driftwise.errors import DriftwiseError, suggest


@dataclass(frozen=True)
class Study:
    """`methods` are those that `run` compares unless told otherwise; a study of LSSAE alone has none."""

    run: Callable[..., Findings]
    methods: tuple[str, ...] = ()


STUDIES = {
    "boundaries": Study(internals.boundaries, ("erm", "lssae", "dpnets", "transport")),
    "generation": Study(internals.generation),
    "prior": Study(ablations.prior),
    "smoothness": Study(ablations.smoothness),
    "domain-count": Study(rotations.domain_count, ("erm", "dpnets")),
    "domain-distance": Study(rotations.domain_distance, ("erm", "dpnets")),
    "interpolation": Study(rotations.interpolation, ("erm", "dpnets")),
    "index": Study(ablations.index, ("erm", "erm-scalar", "erm-onehot", "erm-outer", "dpnets")),
    "embedding": Study(internals.embedding, ("erm", "protonet", "dpnets")),
}


def run_study(name: str, sweep: Sweep, methods: list[str] | None = None) -> Findings:
    if name not in STUDIES:
        raise DriftwiseError(f"There is no study {name!r}. {suggest(name, STUDIES)}")
    study = STUDIES[name]
    if study.methods:
        return study.run(sweep, methods or list(study.methods))
    if methods not in (None, ["lssae"]):
        raise DriftwiseError(f"The {name} study is of lssae alone. Leave --methods out.")
    return study.run(sweep)
