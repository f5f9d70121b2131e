import json

import numpy as np
import pytest

from driftwise.cli import main
from driftwise.datasets import CATALOG, load_benchmark
from driftwise.datasets.digits import rotate
from driftwise.errors import DriftwiseError

SIZES = {
    "circle": (15, 5, 10, 3000),
    "circle-c": (15, 5, 10, 3000),
    "sine": (12, 4, 8, 2174),
    "sine-c": (12, 4, 8, 2174),
    "rmnist": (10, 3, 6, 70_000),
    "powersupply": (15, 5, 10, 29_928),
    "evolcircle": (29, 0, 1, 3000),
    "rplate": (29, 0, 1, 6000),
    "rmnist-small": (11, 0, 1, 2400),
    "covertype": (9, 0, 1, 15_120),
    "moons": (9, 0, 1, 2000),
    "rot-mnist": (4, 0, 1, 5000),
}


@pytest.fixture
def load(outside_data):
    def load_if_present(name):
        for file in CATALOG[name.partition(":")[0]].files:
            outside_data(f"papers/{file}")
        return load_benchmark(name)

    return load_if_present


@pytest.mark.parametrize("name", SIZES)
def test_sizes_and_splits_are_the_papers(name, load):
    benchmark = load(name)
    parts = [benchmark.source, benchmark.intermediate, benchmark.target]
    assert (*(0 if part is None else len(part.periods) for part in parts), len(benchmark.domains)) == SIZES[
        name
    ]
    in_turn = np.concatenate([part.periods for part in parts if part is not None])
    assert in_turn.tolist() == list(range(CATALOG[name].n_domains))


def test_powersupply_deals_rows_in_turn(load):
    data = load("powersupply").domains
    # Rows 0, 30, 60 and 90 are at 0, 6, 12 and 18 o'clock.
    assert data.x[:2].ravel() == pytest.approx([117.4, 127, 143.8, 132])
    assert [data.classes[label] for label in data.y[:4]] == ["am", "am", "pm", "pm"]


@pytest.mark.parametrize(
    ("name", "column"),
    [("covertype", "Horizontal_Distance_To_Hydrology"), ("covertype:cut=elevation", "Elevation")],
)
def test_covertype_is_cut_along_one_column(name, column, load):
    data = load(name).domains
    names = [each.name for each in data.columns]
    assert len(names) == 54 and "Id" not in names
    assert (np.diff(data.x[:, names.index(column)]) >= 0).all()
    assert data.y.mean() == pytest.approx(3 / 7)


def test_digits_are_turned_by_their_domains_angle(load):
    upright, turned = (load(f"rmnist-small:domains=3,step={step}").domains.images.read() for step in (0, 90))
    for domain in range(3):
        rows = slice(200 * domain, 200 * (domain + 1))
        assert np.array_equal(np.rot90(upright[rows], domain, axes=(2, 3)), turned[rows])


def test_rotation_interpolates_between_pixels():
    dot = np.zeros((1, 21, 21), np.uint8)
    dot[0, 10, 18] = 255
    [turned] = rotate(dot, 30)
    centre = [np.average(axis, weights=turned) for axis in np.indices(turned.shape)]
    assert centre == pytest.approx([10 - 8 * 0.5, 10 + 8 * 0.866], abs=0.1)


def test_a_target_in_the_middle_leaves_a_gap():
    benchmark = load_benchmark("moons:target=4")
    assert benchmark.source.periods.tolist() == [0, 1, 2, 3, 5, 6, 7, 8, 9]
    assert benchmark.target.periods.tolist() == [4]
    assert benchmark.fingerprint != load_benchmark("moons").fingerprint


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("circel", "Did you mean 'circle'"),
        ("circle:target=3", "takes none"),
        ("moons:target=x", "must be of type int"),
        ("moons:target=10", "from 1 to 9"),
        ("covertype:cut=height", "cannot be cut"),
        ("rmnist-small:domains=0", "positive"),
    ],
)
def test_bad_names_are_explained(name, message):
    with pytest.raises(DriftwiseError, match=message):
        load_benchmark(name)


def test_the_list_says_what_is_present(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DRIFTWISE_DATA", str(tmp_path))
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "powersupply.arff").write_text("@data\n1,2\n")
    assert main(["datasets", "--json"]) == 0
    present = {row["name"]: row["present"] for row in json.loads(capsys.readouterr().out)}
    assert len(present) == 20
    assert (present["circle"], present["powersupply"], present["covertype"]) == (True, True, False)
    assert main(["datasets"]) == 0
    assert "covtype-15120.csv.gz" in capsys.readouterr().out
    with pytest.raises(DriftwiseError, match=r"powersupply\.arff is damaged"):
        load_benchmark("powersupply")
    with pytest.raises(DriftwiseError, match=r"covtype-15120\.csv\.gz is missing\. Put"):
        load_benchmark("covertype")


def test_elec2_is_the_authors_rows_where_they_are_present(outside_data, tmp_path, monkeypatch):
    outside_data("papers/elec2-drain.csv.gz")
    table = outside_data("tables/elec2.csv.gz")
    theirs, whole = load_benchmark("elec2"), load_benchmark("elec2:domains=41")
    assert (len(theirs.domains), theirs.target_periods) == (20_157, (29,))
    assert (len(whole.domains), whole.target_periods) == (27_549, (40,))
    assert not CATALOG["elec2"].reconstruction
    with pytest.raises(DriftwiseError, match="up to 41"):
        load_benchmark("elec2:domains=42")

    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / table.name).symlink_to(table)
    monkeypatch.setenv("DRIFTWISE_DATA", str(tmp_path))
    rebuilt = load_benchmark("elec2")
    assert CATALOG["elec2"].reconstruction and len(rebuilt.domains) == 30 * 14 * 48
    assert rebuilt.target.y.mean() == pytest.approx(theirs.target.y.mean(), abs=0.02)
