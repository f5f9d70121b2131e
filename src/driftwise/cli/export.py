"""`driftwise export`."""

from pathlib import Path

from driftwise.cli.inspect import load_with_plugins
from driftwise.cli.options import refuse_address


def export(model: Path, /, *, out: Path) -> None:
    """Save a model for MLflow to serve, as a pyfunc with its signature.

    Parameters
    ----------
    model
        A file that `driftwise fit` or `update` wrote.
    out
        The folder to write, which must be new or empty.
    """
    refuse_address(out)
    load_with_plugins(model, None).save_mlflow(out)
    print(f"Saved {out}.")
