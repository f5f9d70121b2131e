"""Tables of text cells for a terminal, Markdown, LaTeX or CSV."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from driftwise.wording import printable

_LATEX = {"±": r"$\pm$", "°": r"$^\circ$", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}


@dataclass(frozen=True)
class TextTable:
    """The first `n_labels` columns are aligned to the left, and the rest, as numbers, to the right."""

    title: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int = 1


def cell(value: float | None, spread: float | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if spread is None else f"{value:.1f} ± {spread:.1f}"


def score_cell(value: float, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{value:{sign}.3f}"


def share_cell(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:.1%}"


def amount_cell(value: float, size: float, sign: str = "") -> str:
    """With as many decimals as give `size` four digits, so that a column of amounts lines up.

    >>> amount_cell(2207341.2, 2e6), amount_cell(-0.00031, 0.004), amount_cell(3e-9, 1e-9, "+")
    ('2,207,341', '-0.000310', '+3.000e-09')
    """
    if math.isnan(value):
        return "n/a"
    if not 1e-5 <= size < 1e12:
        return f"{value:{sign}.3e}"
    return f"{value:{sign},.{max(0, 3 - math.floor(math.log10(size)))}f}"


def aligned(rows: Sequence[Sequence[str]], n_labels: int | None = None) -> list[str]:
    """Plain columns, which cut nothing off. Any after the first `n_labels` are aligned to the right."""
    columns = []
    for at, column in enumerate(zip(*rows, strict=True)):
        cells = list(map(printable, column))
        width = max(map(cell_len, cells))
        pad = str.ljust if n_labels is None or at < n_labels else str.rjust
        columns.append([pad(cell, width + len(cell) - cell_len(cell)) for cell in cells])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def as_text(table: TextTable) -> str:
    header, *rows = lines = aligned([table.header, *table.rows], table.n_labels)
    return "\n".join([table.title, "", header, "-" * max(map(cell_len, lines)), *rows])


def as_markdown(table: TextTable) -> str:
    rule = ["---" if at < table.n_labels else "---:" for at in range(len(table.header))]
    lines = [f"| {' | '.join(line)} |" for line in [table.header, rule, *table.rows]]
    return "\n".join([table.title, "", *lines])


def as_latex(table: TextTable) -> str:
    header, *rows = [" & ".join(map(_escape, line)) + r" \\" for line in [table.header, *table.rows]]
    columns = ("l" * table.n_labels).ljust(len(table.header), "r")
    tabular = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    caption = rf"\caption{{{_escape(table.title)}}}"
    return "\n".join([r"\begin{table}", caption, *tabular, r"\end{tabular}", r"\end{table}"])


def as_csv(table: TextTable) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([table.header, *table.rows])
    return text.getvalue().rstrip("\n")


RENDERERS: dict[str, Callable[[TextTable], str]] = {
    "table": as_text,
    "markdown": as_markdown,
    "latex": as_latex,
    "csv": as_csv,
}


def _escape(text: str) -> str:
    return re.sub(r"[&%$#_{}\\~^±°]", lambda match: _LATEX.get(match[0], rf"\{match[0]}"), text)
