"""The promises of docs/architecture.md, checked on each table of `conftest.py`."""

import copy
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from driftwise import DriftwiseError, FitSettings, backtest, load
from driftwise.model.fitting import encode

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.DriftwiseWarning")


def needs(trait):
    return lambda test: setattr(test, "needs", trait) or test


def same(one, other):
    np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-7)


def with_other_labels(world, rows):
    y = world.y.copy()
    y[rows] = 1.3 * y[rows] if world.numbers else 1 - y[rows]
    return world.but(y=y)


def with_other_events(world, since):
    if world.log is None:
        return world
    return world.but(log=world.log.assign(amount=world.log["amount"] + 99.5 * (world.log["at"] >= since)))


def updated(world, model):
    return copy.copy(model).update(**world.arguments(world.week <= world.week[world.new].min()))


def replayed(world):
    last = world.start_of(world.week[world.past].max())
    given = world.arguments(world.week >= 0)
    return backtest(**given, **world.options, task=world.case.task, methods=world.case.method, origins=[last])


def exported(world, model, folder):
    """What the exported model gives for a frame, each of whose rows brings its own events."""
    import mlflow.pyfunc

    model.save_mlflow(folder / "served")
    served = mlflow.pyfunc.load_model(str(folder / "served"))

    def predict(world):
        X = world.rows(world.new)
        if world.log is not None:
            log = world.log.rename(columns=world.names).astype({"at": str}).groupby("shop")
            X["log"] = [log.get_group(one).drop(columns="shop").to_dict("records") for one in X["shop"]]
        return served.predict(X)["prediction" if world.numbers else "proba_1"]

    return predict


# The future stays out.


def test_no_feature_changes_with_what_was_not_known_at_its_rows_time(world):
    week = world.week[world.past].max() - 3

    def features(world):
        given = world.arguments(world.past)
        data = encode(FitSettings(task=world.case.task, **world.options), **given)[1]
        return data.x[data.period <= week]

    changed = with_other_labels(world, ~world.final_by(week) & (np.arange(len(world.y)) % 3 == 0))
    np.testing.assert_array_equal(
        features(with_other_events(changed, world.start_of(week + 1))), features(world)
    )


def test_pure_chance_scores_as_chance(world):
    coin = np.random.default_rng(5).random(len(world.y)) < 0.4
    chance = world.but(y=pd.Series(10.0 + coin if world.numbers else 1 * coin, name="y"))
    if world.log is not None:  # each outcome leaves an event at its row's very time
        traces = world.X.loc[coin, ["shop", "date"]].rename(columns={"date": "at"}).assign(amount=500.0)
        chance = chance.but(log=pd.concat([world.log, traces], ignore_index=True))
    predicted = chance.predicted(chance.fitted(lean=True), ~world.past)
    assert roc_auc_score(coin[~world.past], predicted) < 0.62


# A backtest is a replay, which nothing after its origin changes.


def test_a_backtest_predicts_what_fit_and_predict_would_have(world, model, request):
    if world.case.method == "auto" and world.numbers and not request.config.getoption("--all-promises"):
        pytest.skip("`make promises` runs it.")
    origin = world.week[world.new].min()
    later = with_other_labels(world, world.new)
    result = replayed(with_other_events(later, world.start_of(origin)) if "series" in world.case else later)
    own = result.predictions[result.predictions["method"] == world.case.method]
    assert own["row"].tolist() == np.flatnonzero(world.new).tolist()
    same(own["prediction" if world.numbers else "proba_1"], world.predicted(model))
    assert result.failures.empty and set(result.overall["n_rows"]) == {world.new.sum()}


@needs("series")
def test_a_forecast_is_the_prediction_and_needs_nothing_after_its_origin(world, model):
    known = with_other_events(world, world.start_of(world.week[world.new].min()))
    forecast = model.forecast(world.rows(world.new), events=known.events)
    same(forecast["prediction"], world.predicted(model))


@needs("series")
def test_totals_are_the_sums_of_the_forecasts_and_no_surer_than_the_least_sure(world, model):
    given = {"X": world.rows(world.new), "events": world.events}
    parts, total = model.forecast(**given), model.forecast(**given, by=[], cumulative=True)
    same(total["prediction"], parts.groupby("date")["prediction"].sum().cumsum())
    widths = [frame["upper"] - frame["lower"] for frame in (parts, total)]
    assert 0.8 * widths[0].max() < widths[1].iloc[-1] < 1.1 * widths[0].sum()


# An instant is an instant.


def respelled(world, of_rows, of_log):
    log = None if world.log is None else world.log.assign(at=of_log(world.log["at"]))
    return world.but(X=world.X.assign(date=of_rows(world.X["date"])), log=log)


def as_text_in(zone):
    return lambda times: times.dt.tz_convert(zone).map(pd.Timestamp.isoformat)


def as_epoch(times):
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().astype(int)


def test_the_spelling_of_a_time_changes_nothing(world, model):
    spellings = [[lambda times: times.dt.strftime("%d %b %Y %H:%M:%S")] * 2]
    if "zones" in world.case:
        spellings = [(as_text_in("Europe/Athens"), as_epoch), (as_epoch, as_text_in("America/Chicago"))]
    for other in (respelled(world, *pair) for pair in spellings):
        same(other.predicted(model), world.predicted(model))
    same(world.predicted(updated(other, model)), world.predicted(updated(world, model)))
    scores = [model.monitor(**one.arguments(~world.past)).scores for one in (world, other)]
    assert scores[0] == pytest.approx(scores[1])


@needs("zones")
def test_offsets_and_a_stated_zone_give_the_model_of_typed_times(world, model):
    offsets = respelled(world, as_text_in("Europe/Berlin"), as_text_in("Europe/London"))
    athens = respelled(world, as_text_in("Europe/Athens"), as_epoch)
    same(athens.predicted(offsets.fitted(lean=True)), world.predicted(model))
    local = respelled(world, lambda times: times.dt.tz_localize(None), as_epoch)
    same(athens.predicted(local.fitted(lean=True, timezone="Europe/Berlin")), world.predicted(model))


# A name decides nothing, and the same seed gives the same result.


def test_other_names_give_the_same_model_and_global_state_is_left_alone(world, model):
    misleading = {"date": "c0", "x": "status", "calls": "row_id", "shop": "fecha", "note": "close_date"}
    renamed = world.but(names=world.names | misleading | {"at": "c1", "amount": "key"}, y=world.y.rename("n"))
    before = random.getstate(), np.random.get_state()[1].tolist()
    same(renamed.predicted(renamed.fitted(lean=True)), world.predicted(model))
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


# There is one door.


def a_mistyped_year(world, row):
    X = world.X.copy()
    X.loc[row, "date"] += pd.Timedelta("364D")
    return world.but(X=X), "mistyped"


def a_code_for_missing(world, row):
    return world.but(y=world.y.mask(world.y.index == row, -999)), "-999"


def a_time_that_is_none(world, row):
    return world.but(
        X=world.X.assign(date=world.X["date"].astype(str).mask(world.X.index == row, "soon"))
    ), "soon"


@pytest.mark.parametrize("fault", [a_mistyped_year, a_code_for_missing, a_time_that_is_none])
def test_what_fit_refuses_every_command_refuses(world, model, fault):
    if fault is a_code_for_missing and not world.numbers:
        fault = a_mistyped_year
    row = int(world.new.argmax())
    spoiled, cause = fault(world, row)
    rows = world.past | world.new
    commands = [
        lambda: copy.copy(model).fit(**spoiled.arguments(rows)),
        lambda: copy.copy(model).update(**spoiled.arguments(world.new)),
        lambda: model.monitor(**spoiled.arguments(world.new)),
        lambda: backtest(**spoiled.arguments(rows), **world.options, task=world.case.task, methods="linear"),
    ]
    for command in commands:
        with pytest.raises(DriftwiseError, match=cause):
            command()


@needs("series")
def test_two_rows_for_one_step_of_a_series_are_refused(world, model):
    given = world.arguments(world.new)
    twice = {name: pd.concat([given[name]] * 2, ignore_index=True) for name in ("X", "y")}
    twice["X"]["x"] = np.linspace(-2, 2, len(twice["X"]))
    for command in (copy.copy(model).update, model.monitor):
        with pytest.raises(DriftwiseError, match="must name one row"):
            command(**twice, events=world.events)


def test_rows_of_the_fit_are_neither_learned_nor_monitored_again(world, model):
    learned = world.final_by(world.week[world.new].min() - 1)
    assert model.monitor(**world.arguments(learned)).advice == "carry on"
    growing, alone = (model.monitor(**world.arguments(rows)) for rows in (learned | ~world.past, ~world.past))
    assert growing.scores == pytest.approx(alone.scores) and growing.n_rows == alone.n_rows
    again = copy.copy(model).update(**world.arguments(learned))
    same(world.predicted(again), world.predicted(model))


def test_the_file_and_the_export_are_the_model(world, model, tmp_path):
    model = updated(world, model)
    model.save(tmp_path / "m.dw")
    same(world.predicted(load(tmp_path / "m.dw")), world.predicted(model))
    assert load(tmp_path / "m.dw").to_html() == model.to_html()
    serve = exported(world, model, tmp_path)
    same(serve(world), world.predicted(model))
    if world.log is not None:
        same(serve(world.but(names=world.names | {"amount": "Amount"})), world.predicted(model))
        with pytest.raises(Exception, match="no event column 'amount'"):
            serve(world.but(names=world.names | {"amount": "amt"}))


# A stated constraint or bound holds on every row, and a true one costs next to nothing.


@needs("constraints")
def test_a_constraint_holds_on_every_row(world, model):
    for one in (model, updated(world, model)):
        curves = np.array(
            [world.but(X=world.X.assign(calls=calls)).predicted(one) for calls in range(-1, 32)]
        )
        assert np.diff(curves, axis=0).min() >= -1e-9 * curves.max() and curves.min() >= 0
    if world.numbers:
        assert model.predict_interval(world.rows(world.new), 0.999, events=world.events).min() >= 0


@needs("constraints")
def test_a_true_constraint_keeps_the_effect_and_the_score(world, model):
    free = world.fitted(lean=True, monotonic_cst=None)

    def effect(one):
        few, many = (world.but(X=world.X.assign(calls=calls)).predicted(one) for calls in (2, 27))
        return np.mean(many - few)

    scores = [r2_score(world.y[world.new], world.predicted(one)) for one in (model, free)]
    assert effect(model) > 0.7 * effect(free) > 0 and scores[0] > scores[1] - 0.1


# A row's prediction depends on that row alone.


def test_a_lazy_frame_is_scored_as_its_rows_are(world, model):
    import dask.dataframe as dd

    found = model.score_frame(dd.from_pandas(world.rows(world.new), 3), world.events).compute(
        scheduler="sync"
    )
    same(found["prediction" if world.numbers else "proba_1"], world.predicted(model))


def test_neither_batch_nor_order_changes_a_prediction(world, model):
    expected, rows = world.predicted(model), np.flatnonzero(world.new)
    order = np.random.default_rng(0).permutation(len(rows))
    for some in (order, order[:1], order[:17]):
        X = world.X.iloc[rows[some]]
        log = None if world.log is None else world.log[world.log["shop"].isin(X["shop"])][::-1]
        same(world.but(X=X, log=log).predicted(model, np.ones(len(X), bool)), expected[some])
