"""Tables of text cells for a terminal, Markdown, LaTeX or CSV."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass

_LATEX = {"±": r"$\pm$", "°": r"$^\circ$", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}


@dataclass(frozen=True)
class TextTable:
    """The first `n_labels` columns are aligned to the left, and the rest, as numbers, to the right."""

    title: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int = 1

    def padded(self) -> list[list[str]]:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return [
            [(cell.ljust if at < self.n_labels else cell.rjust)(widths[at]) for at, cell in enumerate(line)]
            for line in lines
        ]


def cell(value: float | None, spread: float | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if spread is None else f"{value:.1f} ± {spread:.1f}"


def as_text(table: TextTable) -> str:
    header, *rows = ["  ".join(line).rstrip() for line in table.padded()]
    return "\n".join([table.title, "", header, "-" * max(map(len, [header, *rows])), *rows])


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
