"""Values as strict JSON has them."""

import math
from typing import Any


def json_ready(value: Any) -> Any:
    """Plain lists, dictionaries and scalars, with None for NaN and infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
