"""A data frame of results as one of driftwise's Markdown tables, ready for the docs."""

import pandas as pd

from driftwise.text_tables import TextTable, as_markdown


def markdown(frame: pd.DataFrame, corner: str, digits: int) -> str:
    rows = [
        [f"{value:.{digits}f}" if isinstance(value, float) else str(value) for value in row]
        for row in frame.itertuples()
    ]
    return as_markdown(TextTable("", [corner, *frame.columns], rows)).strip()
