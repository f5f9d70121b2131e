"""The papers' studies. Each runs its trials through a sweep, and gives a table and what its figure shows."""

from collections.abc import Callable

from driftwise.errors import DriftwiseError, suggest
from driftwise.reproduce.studies import internals, sweeps
from driftwise.reproduce.studies.augmentation import augmentation
from driftwise.reproduce.studies.panels import Findings
from driftwise.reproduce.sweep import Sweep

_OF_TABLES_2_AND_3 = ["mixup", "irm", "mldg", "erm", "dpnets"]
# Each with the methods that it compares unless told otherwise. A study of LSSAE alone has none.
STUDIES: dict[str, tuple[Callable[..., Findings], list[str]]] = {
    "boundaries": (internals.boundaries, ["erm", "lssae", "dpnets", "transport"]),
    "generation": (internals.generation, []),
    "augmentation": (augmentation, []),
    "prior": (sweeps.prior, []),
    "smoothness": (sweeps.smoothness, []),
    "domain-count": (sweeps.domain_count, _OF_TABLES_2_AND_3),
    "domain-distance": (sweeps.domain_distance, _OF_TABLES_2_AND_3),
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
        raise DriftwiseError(f"The {name} study has its own methods. Leave --methods out.")
    return study(sweep)
