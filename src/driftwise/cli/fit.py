"""`driftwise fit`."""

import sys
import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from driftwise.cli.options import (
    DataOptions,
    DataPath,
    check_writable,
    configured,
    naming,
    parse_settings,
    refuse_overwriting,
)


def fit(
    data: DataPath,
    /,
    *,
    out: Path,
    options: DataOptions | None = None,
    method: str = "auto",
    settings: Annotated[list[str] | None, Parameter(name="--set")] = None,
    time_budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Learn from a dated table or dated images, and save the model.

    Parameters
    ----------
    data
        A table, a folder of Parquet files or of images laid out period/class/, or - for standard input.
    out
        The model file to write.
    method
        A name from `driftwise methods`, or file.py:Class for your own.
    settings
        One of the method's settings, as KEY=VALUE. May be repeated.
    time_budget
        Seconds after which training ends with what it has learned.
    seed
        The same seed gives the same model.
    device
        auto, cpu, cuda, cuda:N or mps, for neural methods.
    """
    started = time.monotonic()
    import pyarrow as pa

    from driftwise.cli.inspect import summary
    from driftwise.estimators.classifier import EvolvingClassifier

    options = options or DataOptions()
    check_writable(out)
    refuse_overwriting(out, data, options.encoder, method.rsplit(":", 1)[0])
    chosen = configured(method, parse_settings(settings))
    model = EvolvingClassifier(
        chosen, horizon=options.horizon, time_budget=time_budget, random_state=seed, device=device
    )
    model.check_settings()
    with naming(data):
        X, y, keywords = options.read(data)
        weights = keywords.pop("sample_weight", None)
        schema, domains = model.set_params(**keywords).encode(X, y, weights)
        del X, y
        pa.default_memory_pool().release_unused()  # training may need what the table took
        if options.period is None:
            print(f"Chose --period {str(schema.clock.period).removesuffix('.0')}.", file=sys.stderr)
        model.fit_encoded(schema, domains, started)
    model.save(out)
    print("\n".join(summary(model.describe())))
    print(f"Saved {out} after {time.monotonic() - started:.1f} s.")
