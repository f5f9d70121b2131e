"""Durations and times of day, as seconds."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import matches

_CLOCK = r"\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_ISO = r"P(?:\d+D|(?:\d+D)?T(?:[\d.]+[HMS])+)"
DURATION = rf"-?(?:\d+ days?(?:,? \+?{_CLOCK})?|{_CLOCK}(?: ?[AaPp][Mm])?|{_ISO})"


def read_durations(text: pa.Array) -> np.ndarray:
    """Seconds of text like `6 days 20:23:23`, `26:30`, `1:30 PM` or `PT90M`; NaN for anything else."""
    # pandas is shown only these: it would take a bare number for nanoseconds.
    text = pc.if_else(matches(text, DURATION), text, None)
    afternoon, twelve = matches(text, r".*[Pp][Mm]"), matches(text, r"12:.*[Mm]")
    text = pc.replace_substring_regex(text, r" ?[AaPp][Mm]$", "")
    text = pc.replace_substring_regex(text, r"^([^:]*:\d\d)$", r"\1:00")
    seconds = pd.to_timedelta(text.to_pylist(), errors="coerce").total_seconds().to_numpy()
    return seconds + 12 * 3600 * (afternoon.astype(int) - twelve)
