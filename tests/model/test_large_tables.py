"""Tables and logs past the size at which they are sampled and filtered, which is made small here."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwise import DriftwiseError, EvolvingClassifier, EvolvingRegressor, load
from driftwise.cli import main
from driftwise.features.past import event_filter
from driftwise.io import parquet
from driftwise.model import sampling
from driftwise.model.events import filter_for, read_logs
from driftwise.plan import sampling as units
from driftwise.plan.keys import loose_spelling, loose_spellings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIT = "--target y --time week --period 1 --out m.dw --method"


@pytest.fixture(autouse=True)
def small_limits(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sampling, "FEWEST_ROWS", 1)
    monkeypatch.setattr(sampling, "MOST_ROWS", 6000)
    monkeypatch.setattr(units, "_FEWEST_KEYS", 500)
    monkeypatch.setattr(parquet, "_MOST_ROWS_IN_A_BATCH", 4000)
    monkeypatch.setattr(event_filter, "_WITNESSES", 20)


def table(customers=0, n_rows=30_000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"week": np.arange(n_rows) * 30 // n_rows, "x": rng.normal(size=n_rows).round(3)})
    score = frame["x"] + rng.logistic(size=n_rows) / 2
    if customers:
        who = rng.integers(customers, size=n_rows)
        frame["customer"] = [f"c{one}" for one in who]
        score += 2 * rng.normal(size=customers)[who]
    return frame.assign(y=np.where(score > 0, "yes", "no"))


def fit(files, method="linear"):
    assert main(f"fit {files} {FIT} {method}".split()) == 0
    return load("m.dw")


@pytest.mark.parametrize("file", ["t.parquet", "t.csv"])
def test_a_large_file_is_sampled_with_a_word_and_every_class(file, capsys):
    frame = table()
    frame.loc[[7, 20_000], "y"] = "rare"
    frame.to_csv(file, index=False) if file.endswith("csv") else frame.to_parquet(file)
    model = fit(file)
    about, printed = model.describe(), capsys.readouterr()
    assert "The table has 30,000 rows" in printed.err and "(a sample)" in printed.out
    assert 5700 < about["n_rows"] < 6300 and about["class_rows"][1] == 2 and about["n_periods"] == 30
    assert model.score(frame, "y") > 0.75


def test_the_rows_that_a_sample_left_out_are_no_news():
    frame = table()
    model = EvolvingClassifier("linear", time="week", period=1).fit(pl.from_pandas(frame[:-1000]).lazy(), "y")
    assert model.describe()["sampled"] and 1000 <= model.monitor(frame, "y").n_rows < 2000
    assert 1000 <= model.update(frame, "y").describe()["updates"]["n_rows"] < 2000


def test_labels_that_the_sample_lacked_are_learned_when_they_come():
    frame = table()
    late = (frame["week"] >= 27) & (frame.index % 5 < 2)
    past = pl.from_pandas(frame.assign(y=frame["y"].mask(late))).lazy()
    model = EvolvingClassifier("linear", time="week", period=1).fit(past, "y")
    assert model.update(frame[late], "y").describe()["updates"]["n_rows"] > 0.9 * late.sum()


def test_a_midnight_is_a_bare_date_however_few_rows_come_with_it():
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    rows, log = (
        pd.DataFrame({"a": rng.integers(5, size=count), "b": rng.integers(9, size=count)}).assign(
            at=start + pd.to_timedelta(rng.integers(60 * 86_400, size=count), "s")
        )
        for count in (600, 4000)
    )
    model = EvolvingClassifier("linear", time="at", period="week")
    model.fit(rows, rng.random(600) < 0.5, events=(log, ["a", "b"], "at"))
    row = rows.sort_values("at")[-1:]
    bare = row.assign(at=row["at"].dt.floor("D"))
    wanted = model.predict_proba(row, events=log)
    for count in (1, 200):
        np.testing.assert_array_equal(
            model.predict_proba(row, events=pd.concat([log, *[bare] * count])), wanted
        )


def test_an_error_names_the_row_of_the_file(capsys):
    frame = table().astype({"week": str})
    frame.loc[20_000:20_030, "week"] = "soon"
    frame.to_parquet("t.parquet")
    assert main(f"fit t.parquet {FIT} linear".split()) == 2
    assert "row 200" in capsys.readouterr().err


def test_files_that_overlap_count_their_rows_once():
    frame = table().assign(z=np.random.default_rng(1).normal(size=30_000))
    frame[:20_000].to_parquet("a.parquet")
    frame[10_000:].to_parquet("b.parquet")
    assert fit("a.parquet b.parquet").describe()["n_rows"] == pytest.approx(6000 * 3 / 4, rel=0.06)


def test_every_entity_keeps_its_whole_past():
    frame = table(customers=2000)
    frame[:29_000].to_parquet("t.parquet")
    model, new = fit("t.parquet"), frame[29_000:]
    whole = EvolvingClassifier("linear", time="week", period=1).fit(frame[:29_000], "y")
    ours, theirs = (one.schema_.histories[0] for one in (model, whole))
    assert model.describe()["n_rows"] < 7000 and np.array_equal(ours.keys, theirs.keys)
    np.testing.assert_allclose(ours.history.counts, theirs.history.counts, rtol=1e-4)
    np.testing.assert_allclose(ours.history.sums, theirs.history.sums, atol=0.6)
    assert model.score(new, "y") > whole.score(new, "y") - 0.02


@pytest.mark.parametrize(("n_shops", "n_items"), [(10, 20), (30, 100)])
def test_series_are_found_and_kept_whole(n_shops, n_items):
    week, series = np.divmod(np.arange(30_000), n_shops * n_items)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"week": week, "shop": series // n_items, "item": [f"i{one}" for one in series % n_items]}
    )
    frame.assign(y=rng.normal(50, 9, series.max() + 1)[series] + rng.normal(size=30_000)).to_parquet(
        "t.parquet"
    )
    model = fit("t.parquet", "ets")
    assert model.describe()["n_rows"] == 30_000 and len(model.forecast()) == n_shops * n_items


def test_independent_rows_of_numbers_are_sampled():
    frame = table().assign(y=lambda rows: rows["x"] + np.random.default_rng(1).normal(size=30_000))
    frame["kind"] = np.random.default_rng(2).choice(list("abcdefgh"), 30_000)
    model = EvolvingRegressor("linear", time="week", period=1).fit(pl.from_pandas(frame).lazy(), "y")
    assert model.describe()["n_rows"] < 7000


@pytest.mark.parametrize("file", ["log.parquet", None])
def test_a_long_log_is_filtered_and_gives_the_same_numbers_and_refusals(file, monkeypatch):
    rng, frame = np.random.default_rng(1), table(customers=2000, n_rows=3000)
    log = pd.DataFrame({"customer": [f" C{one}" for one in rng.integers(2000, size=40_000)]})
    log = log.assign(at=rng.uniform(-5, 30, 40_000), amount=rng.gamma(2, 9, 40_000))
    model = EvolvingClassifier("linear", time="week", period=1).fit(
        frame, "y", events=(log, "customer", "at")
    )
    wanted = model.predict_proba(rows := frame[-60:], events=log)
    monkeypatch.setattr(event_filter, "SHORT_LOG", 1000)

    def source(events):
        return events.to_parquet(file) or file if file else events

    np.testing.assert_array_equal(model.predict_proba(rows, events=source(log)), wanted)
    keep = filter_for(model.schema_, [rows])
    assert len(keep.narrowed(read_logs(source(log), keep=keep)[0]).table) < 1800
    for part, message in (("at < 15", "The log ends"), ("at > 15", "The log starts")):
        with pytest.raises(DriftwiseError, match=message):
            model.predict_proba(rows, events=source(log.query(part)))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("0 1.,aAßé\u0301\t\u00a0Z-٣", max_size=6), min_size=1))
def test_the_quick_spelling_of_keys_is_the_usual_one(cells):
    loose, index = loose_spellings(pa.array(cells))
    assert loose.take(index).to_pylist() == [*map(loose_spelling, cells)]
