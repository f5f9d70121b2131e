"""`driftwise demo`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftwise.errors import DriftwiseError
from driftwise.text_tables import aligned

if TYPE_CHECKING:
    import pandas as pd

    from driftwise.estimators.classifier import EvolvingClassifier

_MONTHS, _HORIZON, _ROWS_A_MONTH = 24, 3, 150
_COLUMNS = ["date", "vibration", "temperature", "state"]
_FILES = ("past.csv", "future.csv", "model.dw", "predictions.csv", "report.html")
_READING: dict[str, Any] = {"time": "date", "period": "month", "horizon": _HORIZON}
_EVOLVING, _USUAL = "learns the drift", "the usual approach"
# The evolving methods get lighter settings than their defaults, so that the demo is quick.
_METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "transport": (_EVOLVING, {"classifier": "mixture", "refine": False}),
    "dpnets": (_EVOLVING, {"steps": 300}),
    "lssae": (_EVOLVING, {"steps": 150}),
    "recent-trees": (_USUAL, {}),
    "trees": (_USUAL, {}),
}


def demo(*, out: Path = Path("driftwise-demo")) -> None:
    """Make a drifting data set and compare methods on its future.

    Parameters
    ----------
    out
        The folder for the data, a model, its predictions and the backtest report.
    """
    from driftwise.cli.predict import predict
    from driftwise.evaluation import backtest
    from driftwise.io.atomic import atomic_write

    past_file, future_file, model_file, predictions_file, report_file = paths = [
        out / name for name in _FILES
    ]
    _refuse_foreign_files(paths)
    past, future = _pump_readings()
    for frame, path in ((past, past_file), (future, future_file)):
        with atomic_write(path) as file:
            frame.to_csv(file, index=False)
    print(f"Made {_MONTHS} months of readings from an imaginary pump, whose sensors drift as it ages.")
    print(f"The last {_HORIZON} months are the future: no method sees a row of them.\n", flush=True)

    X, y = past.drop(columns="state"), past["state"]
    models = _fit_each(X, y)
    _print_scores(models, future)
    result = backtest(X, y, methods=[models["transport"].method], origins=6, **_READING)
    print(f"\nCould we have known? A backtest on the past alone says:\n  {result.verdict.text}")
    print(f"  {result.diagnosis.predictability}")

    assert result.recipe is not None
    fit = replace(result.recipe, data=str(past_file))
    replace(result, recipe=fit).to_html(report_file)
    models[fit.method.name].save(model_file)
    predict(model_file, future_file, out=predictions_file)
    print(f"\nWrote {', '.join(_FILES)} in {out}.")
    print(f"Open {report_file} in a browser, or do it yourself:\n  {fit.command}")
    print(f"  driftwise predict model.dw {shlex.quote(str(future_file))}")


def _refuse_foreign_files(paths: list[Path]) -> None:
    """An earlier demo's files may be replaced, and nobody else's."""
    header = ",".join(_COLUMNS).encode()
    if paths[0].is_file():
        with paths[0].open("rb") as file:
            if file.readline(100).rstrip() == header:
                return
    for path in filter(Path.exists, paths):
        raise DriftwiseError(
            f"{path} exists, and is not from an earlier demo. Choose another folder with --out."
        )


def _pump_readings() -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """The past and the future of two classes that circle each other."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    month = np.repeat(np.arange(_MONTHS), _ROWS_A_MONTH)
    day = rng.integers(0, 28, len(month))
    worn = rng.random(len(month)) < 0.45
    reading = np.where(worn, 1, -1) * 2.0 * np.exp(0.19j * (month + day / 30) + 0.4j)
    reading += rng.normal(size=(len(month), 2)) @ [1, 1j]
    dates = (np.datetime64("2024-01") + month).astype("datetime64[D]") + day
    values = (
        dates,
        (6 + reading.real).round(3),
        (70 + 1.5 * reading.imag).round(2),
        np.where(worn, "worn", "healthy"),
    )
    frame = pd.DataFrame(dict(zip(_COLUMNS, values, strict=True))).sort_values("date", kind="stable")
    return frame.iloc[: -_HORIZON * _ROWS_A_MONTH], frame.iloc[-_HORIZON * _ROWS_A_MONTH :]


def _fit_each(X: "pd.DataFrame", y: "pd.Series") -> dict[str, "EvolvingClassifier"]:
    from threadpoolctl import threadpool_limits

    from driftwise.estimators.classifier import EvolvingClassifier
    from driftwise.methods import make_method
    from driftwise.progress import track

    methods = {name: make_method(name, **settings) for name, (_, settings) in _METHODS.items()}
    with threadpool_limits(1):  # on so few rows, more threads only wait for each other
        return {
            name: EvolvingClassifier(method, device="cpu", **_READING).fit(X, y)
            for name, method in track(methods.items(), "Fitting on the past")
        }


def _print_scores(models: dict[str, "EvolvingClassifier"], future: "pd.DataFrame") -> None:
    from driftwise.tasks.class_metrics import score

    rows = [["method", "kind", "accuracy on the future", "log loss"]]
    for name, model in models.items():
        scores = score(model.classes_.searchsorted(future["state"]), model.predict_proba(future))
        rows.append([name, _METHODS[name][0], f"{scores['accuracy']:.1%}", f"{scores['log_loss']:.3f}"])
    print(*aligned(rows), sep="\n")
