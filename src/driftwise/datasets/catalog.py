"""Every benchmark by name: how it is built and split, and where it comes from."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from driftwise.data.domains import Domains
from driftwise.datasets import digits, encoded_photos, paper_tables, photos, synthetic
from driftwise.datasets.benchmark import Benchmark, Split
from driftwise.datasets.files import data_path
from driftwise.errors import DriftwiseError, suggest


@dataclass(frozen=True)
class Entry:
    """One benchmark.

    Attributes:
        build: takes `seed` if it draws anything, and its options by keyword.
        files: what must be under `papers/` in the data folder; nothing, for a generated set.
        rebuilt: it is made from other files than the authors' own, unless their `authors_file` is present.
        from_gi: it was rebuilt from the GI and DRAIN papers, whose protocol is run as DPNets' is.
        metric: "accuracy" in percent, or "mae" for numbers.
    """

    build: Callable[..., Domains]
    n_domains: int
    split: Split
    about: str
    makers: str
    origin: str = "generated from a seed"
    files: tuple[str, ...] = ()
    rebuilt: bool = False
    authors_file: str | None = None
    from_gi: bool = False
    metric: str = "accuracy"

    @property
    def protocol(self) -> str:
        return "lssae" if self.split.intermediate else "gi" if self.from_gi else "dpnets"

    @property
    def present(self) -> bool:
        return self._has_authors_file or all(data_path(name).exists() for name in self.files)

    @property
    def reconstruction(self) -> bool:
        """Then published figures are only a guide."""
        return self.rebuilt and not self._has_authors_file

    @property
    def _has_authors_file(self) -> bool:
        return self.authors_file is not None and data_path(self.authors_file).exists()

    @property
    def options(self) -> dict[str, Any]:
        """Each option's type. `target` holds out that domain in place of the newest."""
        parameters = inspect.signature(self.build).parameters.values()
        own = {item.name: item.annotation for item in parameters if item.kind is item.KEYWORD_ONLY}
        return own if self.split.intermediate else own | {"target": int}


_CIDA = "Wang, He and Katabi (2020)"
_MNIST: dict[str, Any] = {
    "makers": "LeCun, Cortes and Burges",
    "origin": f"downloaded from {digits.URL}",
    "files": tuple(f"mnist/{name}" for name in digits.CHECKSUMS),
}
_PORTRAITS: dict[str, Any] = {
    "makers": "Ginosar et al. (2015)",
    "origin": "downloaded from its authors' Dropbox",
    "files": ("portraits",),
}
_REBUILT_FROM_GI: dict[str, Any] = {"rebuilt": True, "from_gi": True}

CATALOG = {
    "circle": Entry(synthetic.circle, 30, Split(5, 10), "Clouds along a half circle", _CIDA),
    "circle-c": Entry(
        synthetic.circle_c, 30, Split(5, 10), "circle, with a moving boundary", _CIDA, rebuilt=True
    ),
    "sine": Entry(synthetic.sine, 24, Split(4, 8), "A band along a sine", _CIDA, rebuilt=True),
    "sine-c": Entry(synthetic.sine_c, 24, Split(4, 8), "sine, with labels that flip", _CIDA, rebuilt=True),
    "rmnist": Entry(digits.rmnist, 19, Split(3, 6), "70,000 digits turned 0° to 180°", **_MNIST),
    "powersupply": Entry(
        paper_tables.powersupply,
        30,
        Split(5, 10),
        "Morning or afternoon, from power readings",
        "Xingquan Zhu",
        "by hand, from the Stream Data Mining Repository",
        (paper_tables.POWERSUPPLY_FILE,),
    ),
    "portraits": Entry(partial(photos.portraits, 34), 34, Split(5, 10), "Yearbook photographs", **_PORTRAITS),
    "caltran": Entry(
        photos.caltran,
        34,
        Split(5, 10),
        "Cars at a junction, by day and night",
        "Hoffman, Darrell and Saenko (2014)",
        "by hand, from its authors",
        ("caltran",),
    ),
    "congress": Entry(
        encoded_photos.CONGRESS.domains,
        19,
        Split(2, 5),
        "A member's gender, from DINOv2's features of a portrait",
        "Voteview (UCLA), with labels from congress-legislators",
        "by hand",
        (encoded_photos.CONGRESS.file,),
    ),
    "mars_rover": Entry(
        encoded_photos.MARS_ROVER.domains,
        22,
        Split(2, 10),
        "What Curiosity's cameras show, from DINOv2's features",
        "Stanboli and Wagstaff (JPL)",
        "by hand, from DOI 10.5281/zenodo.1049137",
        (encoded_photos.MARS_ROVER.file,),
    ),
    "evolcircle": Entry(synthetic.circle, 30, Split(), "circle, one domain ahead", _CIDA),
    "rplate": Entry(synthetic.rplate, 30, Split(), "A boundary that turns", "Wang et al. (2022)"),
    "rmnist-small": Entry(digits.rmnist_small, 12, Split(), "2,400 digits turned 0° to 110°", **_MNIST),
    "covertype": Entry(
        paper_tables.covertype,
        10,
        Split(),
        "Forest cover, ever further from water",
        "Blackard, Dean and Anderson",
        "by hand: the 15,120-row training sample of Forest Cover Type",
        (paper_tables.COVERTYPE_FILE,),
        rebuilt=True,
    ),
    "portraits-12": Entry(
        partial(photos.portraits, 12), 12, Split(), "portraits, in 12 domains", **_PORTRAITS
    ),
    "fmow": Entry(
        photos.fmow,
        19,
        Split(),
        "Land use in satellite images",
        "Christie et al. (2018)",
        "by hand: fmow_v1.1 from WILDS",
        (photos.FMOW_METADATA, photos.FMOW_IMAGES),
    ),
    "moons": Entry(synthetic.moons, 10, Split(), "Two moons that turn", "Nasery et al. (2021)"),
    "rot-mnist": Entry(
        digits.rot_mnist, 5, Split(), "5,000 digits turned 0° to 60°", **_MNIST, **_REBUILT_FROM_GI
    ),
    "elec2": Entry(
        paper_tables.elec2,
        30,
        Split(),
        "Whether the price of power rises",
        "Harries (1999)",
        "by hand",
        (paper_tables.ELEC2_FILE,),
        authors_file=paper_tables.ELEC2_AUTHORS_FILE,
        **_REBUILT_FROM_GI,
    ),
    "house": Entry(
        paper_tables.house,
        7,
        Split(),
        "The prices of houses, scored by MAE",
        "HtAG Holdings",
        "by hand",
        (paper_tables.HOUSE_FILE,),
        metric="mae",
        **_REBUILT_FROM_GI,
    ),
}


def load_benchmark(name: str, seed: int = 0) -> Benchmark:
    """Build a benchmark. Options follow its name, as in `rmnist-small:domains=7,step=15`.

    `seed` draws the points of a generated set, and deals the digits into their domains.
    """
    entry, options = parse_name(name)
    target = options.pop("target", None)
    if "seed" in inspect.signature(entry.build).parameters:
        options["seed"] = seed
    return Benchmark.cut(name, entry.build(**options), entry.split, target)


def parse_name(name: str) -> tuple[Entry, dict[str, Any]]:
    """The catalog's entry for a name, and the options written after it."""
    base, _, written = name.partition(":")
    if base not in CATALOG:
        raise DriftwiseError(f"There is no data set {base!r}. {suggest(base, CATALOG)}")
    known = CATALOG[base].options
    options = {}
    for option in filter(None, written.split(",")):
        key, _, value = option.partition("=")
        if key not in known:
            advice = suggest(key, known) if known else "It takes none."
            raise DriftwiseError(f"{base} has no option {key!r}. {advice}")
        try:
            options[key] = known[key](value)
        except ValueError:
            raise DriftwiseError(f"{name}: {key} must be of type {known[key].__name__}.") from None
    return CATALOG[base], options
