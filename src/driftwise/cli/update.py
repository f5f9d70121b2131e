"""`driftwise update`."""

from pathlib import Path

from driftwise.cli.files import Files
from driftwise.cli.inspect import load_with_plugins, update_line
from driftwise.cli.new_rows import NewRowOptions
from driftwise.cli.options import DataPaths, check_writable, refuse_overwriting
from driftwise.wording import counted, printable


def update(model: Path, data: DataPaths, /, *, out: Path, options: NewRowOptions | None = None) -> None:
    """Learn from newly labelled rows, without the old ones.

    Parameters
    ----------
    model
        A file that `driftwise fit` or `update` wrote. It is left as it is.
    data
        One or more tables, or a pattern. Rows without a label, and rows already learned from, are passed
        over.
    out
        The model file to write, which must be another.
    """
    options, files = options or NewRowOptions(), Files(data)
    check_writable(out)
    refuse_overwriting(out, "model", model, *files.paths, *(options.plugin or []))
    fitted = load_with_plugins(model, options.plugin)
    before = fitted.model_.reference_for("update").n_updated
    arguments = options.read(fitted.model_, files)
    with files.naming():
        fitted.update(**arguments)
    fitted.save(out)
    print(f"Learned from {counted(fitted.model_.reference_for('update').n_updated - before, 'new row')}.")
    if updates := fitted.describe()["updates"]:
        print(printable(f"In all: {update_line(updates)}."))
    print(f"Saved {out}.")
