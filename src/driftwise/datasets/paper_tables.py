"""The papers' real tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from driftwise.data.domains import Column, Domains
from driftwise.datasets.benchmark import equal_domains
from driftwise.datasets.files import data_path, reading, require
from driftwise.errors import DriftwiseError, suggest

POWERSUPPLY_FILE = "powersupply.arff"
COVERTYPE_FILE = "covtype-15120.csv.gz"
ELEC2_FILE, ELEC2_AUTHORS_FILE = "../tables/elec2.csv.gz", "elec2-drain.csv.gz"
HOUSE_FILE = "../raw/house_sales.csv"
_ELEC2_READINGS = ["weekday", "half_hour", "nsw_price", "nsw_demand", "vic_price", "vic_demand", "transfer"]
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


def elec2(*, domains: int = 30) -> Domains:
    """Whether the power price rises, in fortnights from 11 May 1997. DRAIN's program takes 41 of them."""
    if (path := data_path(ELEC2_AUTHORS_FILE)).exists():
        with reading(path):
            inputs = pd.read_csv(path)
            rises, fortnight = inputs.pop("label").to_numpy(), inputs.pop("domain").to_numpy()
    else:
        what = f"the gzipped Elec2 table of Harries (1999), which stands in for papers/{ELEC2_AUTHORS_FILE},"
        with reading(path := require(ELEC2_FILE, what)):
            table = pd.read_csv(path)
            table["date"] = (pd.to_datetime(table["date"]) - pd.Timestamp("1997-05-11")).dt.days
            inputs, rises = table[["date", *_ELEC2_READINGS]], table["direction"].to_numpy() == "UP"
            fortnight = table["date"].to_numpy() // 14
    if not 0 < domains <= fortnight.max() + 1:
        raise DriftwiseError(f"elec2 has up to {fortnight.max() + 1} domains, not {domains}.")
    with reading(path):
        data = Domains.from_arrays(inputs.to_numpy(), rises, fortnight, n_classes=2)
    data = data.take((fortnight >= 0) & (fortnight < domains))
    return replace(data, columns=tuple(map(Column, inputs.columns)), classes=("down", "up"))


def house() -> Domains:
    """Sale prices in units of 10,000, a domain for each year from 2013 to 2019."""
    path = require(HOUSE_FILE, "HtAG Holdings' table of house sales")
    with reading(path):
        table = pd.read_csv(path)
        table["year"] = pd.to_datetime(table["datesold"], format="%m/%d/%Y %H:%M").dt.year - 2013
        table = table[table["year"].between(0, 6)].sort_values("year", kind="stable")
        # Categories are ranked on the source years alone. One that is new in the target is missing.
        past = table[table["year"] < 6]
        levels = {name: past[name].value_counts().index for name in ("postcode", "propertyType")}
        codes = np.column_stack([known.get_indexer(table[name]) for name, known in levels.items()])
        x = np.column_stack([np.where(codes < 0, np.nan, codes), table["bedrooms"]])
        data = Domains.from_arrays(x, np.zeros(len(x)), table["year"].to_numpy())
        columns = (*(Column(name, len(known)) for name, known in levels.items()), Column("bedrooms"))
        return replace(data, columns=columns).with_numbers(table["price"].to_numpy() / 10_000)
