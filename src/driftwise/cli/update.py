"""`driftwise update`."""

from pathlib import Path

from driftwise.cli.files import Files
from driftwise.cli.inspect import load_with_plugins
from driftwise.cli.new_rows import NewRowOptions
from driftwise.cli.options import DataPaths, check_writable, guard_output
from driftwise.cli.source_options import SourceOptions
from driftwise.wording import counted, printable


def update(
    model: Path,
    data: DataPaths,
    /,
    *,
    out: Path,
    label_delay: str | None = None,
    options: NewRowOptions | None = None,
    sources: SourceOptions | None = None,
) -> None:
    """Learn from newly labelled rows, without the old ones.

    Parameters
    ----------
    model
        A file that `driftwise fit` or `update` wrote. It is left as it is.
    data
        One or more tables, or a pattern. Rows without a final label are passed over, and none counts twice.
    out
        The model file to write, which must be another.
    label_delay
        As for fit, for these rows alone. 0 says that all their labels are final.
    """
    from driftwise.model.summary import update_line

    options, sources = options or NewRowOptions(), sources or SourceOptions()
    files = Files(data, sources.query)
    check_writable(out)
    guard_output(out, "model", model, *sources.inputs(files), *(options.plugin or []))
    fitted = load_with_plugins(model, options.plugin)
    before, threshold = fitted.model_.reference_for("update").n_updated, fitted.model_.threshold
    arguments = options.read(fitted.model_, files, sources, learning=True)
    with files.naming():
        fitted.update(**arguments, label_delay=label_delay)
    fitted.save(out)
    print(f"Learned from {counted(fitted.model_.reference_for('update').n_updated - before, 'new row')}.")
    if updates := fitted.describe()["updates"]:
        print(printable(f"In all: {update_line(updates)}."))
    if fitted.model_.threshold != threshold:
        print(f"The threshold moved from {threshold:.4g} to {fitted.model_.threshold:.4g}.")
    print(f"Saved {out}.")
