import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from driftwise.data.images import Images
from driftwise.datasets import load_benchmark
from driftwise.errors import DriftwiseError
from driftwise.methods import Domains, Transport, make_method
from driftwise.reproduce import trial as revisions
from driftwise.reproduce.settings import benchmark_settings, search_changes
from driftwise.reproduce.store import TrialStore


def accuracy_of(angle, data):
    normal = [np.cos(np.radians(angle)), np.sin(np.radians(angle))]
    right = (data.x @ normal > 0) == data.y
    return 100 * np.mean([right[data.period == period].mean() for period in data.periods])


def test_lssaes_protocol_validates_on_the_intermediate_domains_and_never_refits(run, spy, fits):
    [row] = json.loads(run(f"bench sine --methods {spy} --trials 6 --json").out)
    seen, benchmark = fits(), load_benchmark("sine")
    assert len(seen) == 6
    for fit in seen:
        assert (fit["periods"], fit["validation"], fit["horizon"]) == (list(range(12)), [12, 13, 14, 15], 12)
    best = max((fit["angle"] for fit in seen), key=lambda angle: accuracy_of(angle, benchmark.intermediate))
    assert row["accuracy"] == pytest.approx(accuracy_of(best, benchmark.target))
    assert list(row["domains"]) == [str(domain) for domain in range(16, 24)]


def test_dpnets_protocol_selects_on_the_newest_source_and_refits(run, spy, fits):
    [row] = json.loads(run(f"bench rplate --methods {spy}:Spy --trials 40 --json").out)
    *selecting, refit = fits()
    benchmark = load_benchmark("rplate")
    assert all(fit["periods"] == list(range(28)) for fit in selecting)
    assert (refit["periods"], refit["validation"]) == (list(range(29)), None)
    on_newest, on_target = (
        max((fit["angle"] for fit in selecting), key=lambda angle, data=data: accuracy_of(angle, data))
        for data in (benchmark.source.split(27)[1], benchmark.target)
    )
    assert row["settings"]["angle"] == refit["angle"] == on_newest != on_target


def test_the_summary_is_the_mean_and_spread_over_seeds(run, spy, fits):
    [row] = json.loads(run(f"bench rplate --methods {spy} --seeds 3 --json").out)
    each = [accuracy_of(10 * seed, load_benchmark("rplate").target) for seed in range(3)]
    assert [fit["seed"] for fit in fits()] == [0, 1, 2]
    assert (row["dataset"], row["method"], row["seeds"]) == ("rplate", "spy", 3)
    assert (row["accuracy"], row["std"]) == pytest.approx((np.mean(each), np.std(each)))
    assert row["seconds"] > 0


def test_a_sweep_reruns_only_what_is_lost_or_changed(run, spy, fits, tmp_path):
    line = f"bench moons --methods {spy} --seeds 3"
    first = run(line).out
    fits()
    assert (run(line).out, fits()) == (first, [])
    lost, damaged, _ = (tmp_path / "out" / "trials").iterdir()
    lost.unlink()
    damaged.write_text('{"format": 1, "tri')
    for change, reruns in [("", 2), (" --set angle=5", 3), (" --data-seed 1", 3), (" --jobs 2", 0)]:
        run(line + change)
        assert len(fits()) == reruns
    spy.write_text(spy.read_text().replace("10 *", "20 *"))
    assert run(line).out != first


def test_a_failing_trial_is_reported_and_the_rest_go_on(run, spy, fits):
    line = f"bench moons --methods {spy},linear --seeds 3 --set failing_seed=1 --json"
    printed = run(line, status=1)
    assert [row["seeds"] for row in json.loads(printed.out)] == [2, 3]
    assert "spy on moons (seed 1, failing_seed=1). ZeroDivisionError: unlucky" in printed.err
    fits()
    assert "failed" in run(f"bench moons --methods {spy} --set failing_seed=0", status=1).out


def test_local_processes_give_the_same_results(run, spy):
    line = f"bench moons --methods {spy},erm --seeds 2 --set steps=30 --json"
    alone, together = (json.loads(run(f"{line} --jobs {jobs}", out=str(jobs)).out) for jobs in (1, 2))
    assert [row["domains"] for row in alone] == [row["domains"] for row in together]


def test_every_format_has_published_figures_and_each_domain(run):
    line = "bench circle-c moons --methods coral --seeds 2 --set steps=2 --format"
    circle, moons = csv.DictReader(io.StringIO(run(f"{line} csv").out))
    assert (circle["published"], moons["published"], circle["domain_9"]) == ("34.1", "", "")
    last = f"{float(circle['domain_29']):.1f}"
    for style, ending in [
        ("table", f"  {last}\n"),
        ("markdown", f"| {last} |\n"),
        ("latex", f"& {last} \\\\\n"),
    ]:
        text = run(f"{line} {style}").out
        assert ending in text and "34.1" in text and "reconstruction" in text
    assert r"(\%)" in text and r"$\pm$" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--methods erm,trees --set stpes=3", "Did you mean 'steps'"),
        ("--methods erm --set steps=-3", "No trial finished"),
        ("--methods emr", "Did you mean 'erm'"),
        ("--methods ,", "empty"),
        ("--seeds 0", "at least 1"),
        ("--device gpu", "no device"),
    ],
)
def test_mistakes_exit_2(options, message, run):
    assert message in run(f"bench moons {options}", status=2).err


def test_an_unusable_folder_stops_the_sweep_before_any_fit(run, spy, fits):
    assert "another --out" in run(f"bench moons --methods {spy}", status=2, out=spy.name).err
    assert fits() == []


def test_the_papers_settings_reach_only_the_papers_kind_of_method():
    def settings(method, dataset, preset="compact"):
        return benchmark_settings(make_method(method), dataset, preset)

    assert settings("erm", "rplate") == {"preset": "compact", "scaling": "none", "encoder": "linear"}
    assert settings("erm", "covertype") == {"preset": "compact"}
    assert settings("trees", "rplate") == settings("network", "rplate") == {}
    assert "lr" not in settings("lssae", "circle-c")
    assert settings("erm", "sine")["scaling"] == "standard"
    assert settings("lssae", "circle-c", "paper").items() >= {("lr", 1e-5), ("kl_covariate", 2.0)}


def test_the_search_starts_from_the_defaults_and_leaves_fixed_settings_alone():
    free, fixed = (
        search_changes(make_method("erm"), settings, 4) for settings in ({}, {"lr": 0.5, "other": 1})
    )
    assert (free[0], fixed[0]) == ({}, {"lr": 0.5})
    assert len({changes["lr"] for changes in free[1:]}) == 3
    assert fixed == [changes | {"lr": 0.5} for changes in free]


def test_the_trials_of_release_0_1_open_and_are_not_run_again(run, tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures", tmp_path / "out")
    stored = [
        (trial["method"], score.accuracy, score.seconds) for trial, score in TrialStore(tmp_path / "out")
    ]
    assert len(stored) == 4
    printed = run("bench moons --methods linear,trees,erm --set steps=20 --device cpu --json")
    assert "3 of 3 trials are already" in printed.err
    assert all((row["method"], row["accuracy"], row["seconds"]) in stored for row in json.loads(printed.out))


def test_a_changed_method_runs_again_beside_its_earlier_trial(run, tmp_path, monkeypatch):
    line = "bench moons --methods linear,trees"
    run(line)
    monkeypatch.setattr(revisions, "_CHANGES", [lambda method, _: method.name == "linear"])
    assert "1 of 2 trials are already" in run(line).err
    stored = [(trial["method"], trial.get("revision")) for trial, _ in TrialStore(tmp_path / "out")]
    assert len(stored) == 3 and set(stored) == {("linear", None), ("trees", None), ("linear", 1)}


def test_a_revision_reaches_only_the_methods_and_data_whose_results_changed():
    table, images = (
        Domains.from_arrays(x, np.arange(2), np.arange(2))
        for x in (np.zeros((2, 1)), Images.of(np.zeros((2, 1, 4, 4), np.uint8)))
    )

    def revised(method):
        return [revisions.revision_of(method, data) for data in (table, images)]

    assert revised(make_method("erm")) == revised(make_method("lssae")) == [0, 1]
    assert revised(make_method("erm", preset="paper")) == revised(make_method("trees")) == [0, 0]
    assert revised(make_method("auto")) == revised(type("Mine", (Transport,), {})()) == [4, 4]


def test_a_later_setting_renames_a_trial_only_where_it_is_changed():
    assert "iterations" not in revisions.identifying_settings(make_method("linear"))
    assert revisions.identifying_settings(make_method("linear", iterations=5))["iterations"] == 5


def test_trials_of_a_newer_release_are_refused(tmp_path):
    (tmp_path / "trials").mkdir()
    (tmp_path / "trials" / "name.json").write_text('{"format": 2}')
    with pytest.raises(DriftwiseError, match="newer release"):
        TrialStore(tmp_path).get("name")
