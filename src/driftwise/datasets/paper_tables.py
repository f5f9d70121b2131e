"""The papers' two real tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from driftwise.data.domains import Column, Domains
from driftwise.datasets.benchmark import equal_domains
from driftwise.datasets.files import reading, require
from driftwise.errors import DriftwiseError, suggest

POWERSUPPLY_FILE = "powersupply.arff"
COVERTYPE_FILE = "covtype-15120.csv.gz"
_COVERTYPE_CUTS = {"water": "Horizontal_Distance_To_Hydrology", "elevation": "Elevation"}


def powersupply() -> Domains:
    """Hourly readings dealt into 30 domains in turn, as LSSAE's authors do. This is not time order."""
    path = require(POWERSUPPLY_FILE, "the PowerSupply file from Xingquan Zhu's stream data repository")
    with reading(path):
        # The ARFF header's lines start with % or @. Taking three fields passes over a stray comma.
        readings = np.loadtxt(path, delimiter=",", comments=["%", "@"], usecols=(0, 1, 2), ndmin=2)
        domain = np.arange(len(readings)) % 30
        data = Domains.from_arrays(readings[:, :2], readings[:, 2] < 12, domain, n_classes=2)
    return replace(data.take(np.argsort(domain, kind="stable")), classes=("pm", "am"))


def covertype(*, cut: str = "water") -> Domains:
    """Cover types 1, 3 and 6 against the rest, in ten domains by distance to `water` or by `elevation`."""
    if cut not in _COVERTYPE_CUTS:
        raise DriftwiseError(f"covertype cannot be cut by {cut!r}. {suggest(cut, _COVERTYPE_CUTS)}")
    path = require(COVERTYPE_FILE, "the gzipped 15,120-row training sample of Forest Cover Type")
    with reading(path):
        table = pd.read_csv(path).sort_values(_COVERTYPE_CUTS[cut], kind="stable")
        inputs = table.drop(columns=["Id", "Cover_Type"])
        label = table["Cover_Type"].isin([1, 3, 6]).to_numpy()
        data = Domains.from_arrays(inputs.to_numpy(), label, equal_domains(len(table), 10), n_classes=2)
    return replace(data, columns=tuple(map(Column, inputs.columns)))
