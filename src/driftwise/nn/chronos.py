"""Chronos-2 (Ansari et al., 2025), a pretrained forecaster, through its makers' library."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from driftwise.errors import DriftwiseError
from driftwise.nn.device import resolve_device
from driftwise.nn.pretrained import fetching

SOURCE, REVISION = "amazon/chronos-2", "915ec4364a8c2ad819c5cbfaf17fb092943969b0"
HASHES = {
    "model.safetensors": "ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42",
    "config.json": "ef1143bfdc9c0376d9a056eefca46cb4b1ec3d0ffacd541ff56feb40fb708031",
}
_LONGEST_PAST = 1024
# Their mean is near the forecast's, and a wild tail cannot carry it.
_DECILES = [level / 10 for level in range(1, 10)]


def chronos_forecasts(pasts: np.ndarray, n_steps: int, device: str) -> np.ndarray:
    """(series, step ahead), from (series, step) with NaN for a gap. Each series must have a value."""
    pasts = pasts[:, -_LONGEST_PAST:]
    # Its own numbers have seven digits.
    centre = np.nan_to_num(np.nanmean(pasts, axis=1, keepdims=True))
    inputs = [one[np.isfinite(one).argmax() :].astype(np.float32) for one in pasts - centre]
    found = pipeline(device).predict_quantiles(
        inputs, prediction_length=n_steps, quantile_levels=_DECILES, limit_prediction_length=False
    )[0]
    return centre + np.array([one[0].numpy().mean(axis=1) for one in found])


@cache
def pipeline(device: str) -> Any:
    try:
        from chronos import Chronos2Pipeline
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RevisionNotFoundError
    except ImportError as error:
        raise DriftwiseError(
            "chronos-2 needs an extra: in a checkout, pip install '.[pretrained]'."
        ) from error
    with fetching(SOURCE):
        try:
            paths = [Path(hf_hub_download(SOURCE, name, revision=REVISION)) for name in HASHES]
        except RevisionNotFoundError:  # a mirror may number its revisions otherwise, and the hashes decide
            paths = [Path(hf_hub_download(SOURCE, name)) for name in HASHES]
        for path in paths:
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != HASHES[path.name]:
                    raise DriftwiseError(
                        f"{path} is not that of {SOURCE} at revision {REVISION}. Delete it, and try again."
                    )
        return Chronos2Pipeline.from_pretrained(str(paths[0].parent), device_map=resolve_device(device))
