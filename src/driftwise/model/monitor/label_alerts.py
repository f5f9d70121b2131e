"""What the loss can hide: predictions that no longer rank the rows, or a rate that is off."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from driftwise.data.domains import Domains
from driftwise.model.monitor.column_alerts import Alert
from driftwise.text_tables import amount_cell
from driftwise.validation.out_of_time import OutOfTime
from driftwise.wording import shown

# In standard errors. A rate is also allowed the luck that single periods had in the backtest.
_SURE, _SURE_OF_A_RATE = 3.0, 2.6
_LEAST_SLOPE = 0.35
# The share of the loss that putting the rate right must gain.
_LEAST_GAIN = 0.015


def label_alerts(data: Domains, predictions: np.ndarray, tested: OutOfTime | None) -> Iterator[Alert]:
    outcomes, weight = _outcomes(data.y, predictions), data.weight / data.weight.sum()
    slope, error = _slope(outcomes, predictions, weight)
    usual = 1.0
    if tested and data.classes:
        usual = min(
            1.0, _slope(_outcomes(tested.y, tested.predictions[0]), tested.predictions[0], tested.weight)[0]
        )
    if slope < _LEAST_SLOPE * usual and usual - slope > _SURE * error:
        message = (
            f"The predictions no longer rank the rows: the labels bear out {max(0, slope):.0%} of the "
            "differences between them. Check that each label is with its own row."
        )
        yield Alert(None, "ranking", message)
    yield from _rate(data, outcomes, predictions, weight, tested)


def _outcomes(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    n_outputs = predictions.shape[1]
    return y[:, None] if n_outputs == 1 else 1.0 * (y[:, None] == np.arange(n_outputs))


def _slope(outcomes: np.ndarray, predictions: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """That of the outcomes in the predictions, which is 1 for a sound model; and its standard error."""
    apart, differences = (one - np.average(one, axis=0, weights=weight) for one in (predictions, outcomes))
    spread = weight @ (apart**2).sum(axis=1)
    if not spread > 0 or not differences.any() or len(weight) < 30:
        return 1.0, np.inf
    slope = weight @ (apart * differences).sum(axis=1) / spread
    variance = (
        predictions * (1 - predictions) * 2
        if predictions.shape[1] > 1
        else (differences - slope * apart) ** 2
    )
    return float(slope), float(np.sqrt(weight**2 @ (apart**2 * variance).sum(axis=1)) / spread)


def _rate(
    data: Domains, outcomes: np.ndarray, predictions: np.ndarray, weight: np.ndarray, tested: OutOfTime | None
) -> Iterator[Alert]:
    observed, expected = weight @ outcomes, weight @ predictions
    variance = (
        predictions * (1 - predictions)
        if data.classes
        else (outcomes - predictions - observed + expected) ** 2
    )
    luck = 0.0 if tested is None else _luck_of_a_period(tested) / np.sqrt(len(data.periods))
    z = (observed - expected) / np.sqrt(weight**2 @ variance + luck + 1e-300)
    if data.classes:
        loss = -weight @ np.log((outcomes * predictions).sum(axis=1).clip(1e-4))
        gain = rel_entr(observed, expected.clip(1e-9)).sum() / (loss + 1e-9)
    else:
        gain = float(((observed - expected) ** 2 / (2 * weight @ (outcomes - predictions) ** 2 + 1e-300))[0])
    at = int(expected.argmin() if data.n_classes == 2 else abs(z).argmax())
    if abs(z[at]) > _SURE_OF_A_RATE and gain > _LEAST_GAIN and len(data) >= 30:
        if data.classes:
            text = (
                f"{observed[at]:.1%} of the labels are {shown(data.classes[at])}, where the model predicts "
                f"{expected[at]:.1%}."
            )
        else:
            real, said = (amount_cell(one[0], abs(observed - expected)[0]) for one in (observed, expected))
            text = f"The targets average {real}, where the model predicts {said}."
        yield Alert(None, "rate", text)


def _luck_of_a_period(tested: OutOfTime) -> np.ndarray:
    """The variance, well beyond chance, of a period's mean error in the backtest."""
    errors = pd.DataFrame(_outcomes(tested.y, tested.predictions[0]) - tested.predictions[0])
    weight = pd.Series(tested.weight)
    totals = weight.groupby(tested.period).sum()
    means = errors.mul(weight, axis=0).groupby(tested.period).sum().div(totals, axis=0)
    chance = (errors**2).mul(weight**2, axis=0).groupby(tested.period).sum().div(totals**2, axis=0)
    return np.average(means**2 - 2 * chance, axis=0, weights=totals).clip(0)
