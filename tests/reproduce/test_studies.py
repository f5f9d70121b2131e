"""Each study from end to end, with a step or two of training on a few made-up digits."""

import csv
import io

import numpy as np
import pytest
from PIL import Image

from driftwise.datasets import digits, load_benchmark
from driftwise.reproduce.studies import STUDIES, internals


@pytest.fixture(autouse=True)
def small_data(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    made_up = rng.integers(0, 256, (3800, 8, 8), np.uint8), np.arange(3800) % 10
    monkeypatch.setattr(digits, "_mnist", lambda folder: made_up)
    monkeypatch.setattr(internals, "_DIGITS_EMBEDDED", 60)
    monkeypatch.setenv("DRIFTWISE_DATA", str(tmp_path))
    (tmp_path / "papers").mkdir()
    readings = (f"{row % 24 + rng.random()},{rng.random()},{row % 24}\n" for row in range(600))
    (tmp_path / "papers" / "powersupply.arff").write_text("@data\n" + "".join(readings))


EXPECTED = {
    "boundaries": ("--methods erm,lssae --set steps=2", 7, "(73.8)"),
    "generation": ("--set steps=2", 3, "intermediate"),
    "augmentation": ("--set steps=2", 2, "with generated domains"),
    "prior": ("--set steps=2", 4, "70.1"),
    "smoothness": ("--set steps=5", 4, "not measured"),
    "domain-count": ("--methods erm --set steps=1", 2, "69.1"),
    "domain-distance": ("--methods dpnets --set steps=1", 2, "83.8"),
    "interpolation": ("--set steps=1 --set encoder=linear", 21, "erm, inside"),
    "index": ("--set steps=2", 5, "65.3"),
    "embedding": ("--set steps=2", 3, "85.2"),
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_its_table_and_its_figure(name, run, tmp_path):
    options, n_rows, mention = EXPECTED[name]
    printed = run(f"study {name} {options} --format csv").out
    assert len(list(csv.DictReader(io.StringIO(printed)))) == n_rows
    assert mention in printed and "failed" not in printed
    assert "dpnets, inside" not in printed  # it forecasts, so it has no target among its sources
    assert mention in (tmp_path / "out" / f"{name}.md").read_text()
    assert np.asarray(Image.open(tmp_path / "out" / f"{name}.png").convert("L")).std() > 10


def test_regions_are_drawn_the_right_way_up_and_for_the_right_domain():
    class TrueRule:
        def predict_raw(self, rows):
            assert (np.abs(rows.x[:, 0] - (rows.period + 0.5) * np.pi / 18) < 0.35).all()
            return np.eye(2)[(rows.x[:, 1] > np.sin(3 * rows.x[:, 0])).astype(int)]

    predicted = np.array(internals._probe_regions(TrueRule(), load_benchmark("sine"))["predicted"])
    assert not predicted[0].any() and predicted[-1].all()


def test_studies_share_trials_with_sweeps(run):
    run("bench rmnist-small --methods erm --set steps=1")
    assert "1 of 6 trials are already" in run("study domain-distance --methods erm --set steps=1").err


def test_a_failed_trial_leaves_the_rest_of_the_study(run, spy, tmp_path):
    assert "failed" in run(f"study index --methods linear,{spy} --set failing_seed=0", status=1).out
    assert (tmp_path / "out" / "index.png").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("priors", "Did you mean 'prior'"),
        ("prior --methods erm", "its own methods"),
        ("embedding --methods trees", "neural"),
    ],
)
def test_mistakes_exit_2(line, message, run):
    assert message in run(f"study {line}", status=2).err
