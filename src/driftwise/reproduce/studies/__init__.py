"""The papers' studies. Each runs its trials through a sweep, and gives a table and what its figure shows."""

from collections.abc import Callable

from driftwise.errors import DriftwiseError, suggest
from driftwise.reproduce.studies import internals, sweeps
from driftwise.reproduce.studies.panels import Findings
from driftwise.reproduce.sweep import Sweep

# Each with the methods that it compares unless told otherwise. A study of LSSAE alone has none.
STUDIES: dict[str, tuple[Callable[..., Findings], list[str]]] = {
    "boundaries": (internals.boundaries, ["erm", "lssae", "dpnets", "transport"]),
    "generation": (internals.generation, []),
    "prior": (sweeps.prior, []),
    "smoothness": (sweeps.smoothness, []),
    "domain-count": (sweeps.domain_count, ["erm", "dpnets"]),
    "domain-distance": (sweeps.domain_distance, ["erm", "dpnets"]),
    "interpolation": (sweeps.interpolation, ["erm", "dpnets"]),
    "index": (sweeps.index, ["erm", "erm-scalar", "erm-onehot", "erm-outer", "dpnets"]),
    "embedding": (internals.embedding, ["erm", "protonet", "dpnets"]),
}


def run_study(name: str, sweep: Sweep, methods: list[str] | None = None) -> Findings:
    if name not in STUDIES:
        raise DriftwiseError(f"There is no study {name!r}. {suggest(name, STUDIES)}")
    study, compared = STUDIES[name]
    if compared:
        return study(sweep, methods or compared)
    if methods not in (None, ["lssae"]):
        raise DriftwiseError(f"The {name} study is of lssae alone. Leave --methods out.")
    return study(sweep)
