"""The calendar that the parts of the demo share."""

from typing import Any

import numpy as np
import pandas as pd

MONTHS, HORIZON = 24, 3
READING: dict[str, Any] = {"time": "date", "period": "month", "horizon": HORIZON}
EVOLVING, USUAL = "learns the drift", "the usual approach"


def dates_of(month: np.ndarray, day: np.ndarray | int = 0) -> np.ndarray:
    return (np.datetime64("2024-01") + month).astype("datetime64[D]") + day


def past_and_future(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For a table with as many rows in each month."""
    frame, n_future = frame.sort_values("date", kind="stable"), HORIZON * len(frame) // MONTHS
    return frame.iloc[:-n_future], frame.iloc[-n_future:]
