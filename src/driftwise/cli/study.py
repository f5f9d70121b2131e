"""`driftwise study`."""

import sys
from typing import Literal

from driftwise.cli.bench import SweepOptions, exit_status, split_methods


def study(
    name: str,
    /,
    *,
    methods: str | None = None,
    options: SweepOptions | None = None,
    format: Literal["table", "markdown", "latex", "csv"] = "table",
) -> int:
    """Run one of the papers' studies. Its figure and table go to NAME.png and NAME.md in --out.

    Parameters
    ----------
    name
        boundaries, generation, augmentation, prior, smoothness, domain-count, domain-distance,
        interpolation, index or embedding.
    methods
        Names separated by commas, to compare in place of the study's own.
    format
        How to print the table.
    """
    from driftwise.io.outputs import atomic_write, refuse_foreign
    from driftwise.reproduce.studies import run_study
    from driftwise.reproduce.studies.figure import save_figure
    from driftwise.text_tables import RENDERERS, as_markdown

    sweep = (options or SweepOptions()).sweep()
    figure, table = sweep.out / f"{name}.png", sweep.out / f"{name}.md"
    refuse_foreign(figure, "figure")
    refuse_foreign(table, "table")
    findings = run_study(name, sweep, None if methods is None else split_methods(methods))
    status = exit_status(sweep)
    print(RENDERERS[format](findings.table))
    save_figure(findings, figure)
    with atomic_write(table) as file:
        file.write(f"{as_markdown(findings.table)}\n".encode())
    print(f"Wrote {figure} and {table}.", file=sys.stderr)
    return status
