"""How often a method's results have changed while its settings stayed the same.

The revision is part of a trial's name, so a changed method runs again and the others still resume. Add a
line here with any such change.
"""

from collections.abc import Callable
from typing import Any

from driftwise.data.domains import Domains
from driftwise.methods.base import Method
from driftwise.methods.neural import NeuralMethod
from driftwise.methods.registry import name_of
from driftwise.methods.tuning import SelfTuningMethod

# Settings that came after a method's first release, with the values at which it does what it did then.
_LATER_SETTINGS = {"linear": {"iterations": 150}}


def _descends_from(*names: str) -> Callable[[Method, Domains], bool]:
    return lambda method, _: any(name_of(base) in names for base in type(method).__mro__)


def _compact_network_on_images(method: Method, data: Domains) -> bool:
    return isinstance(method, NeuralMethod) and method.preset == "compact" and data.images is not None


def _tunes_itself_on_categories(method: Method, data: Domains) -> bool:
    return isinstance(method, SelfTuningMethod) and any(column.categories for column in data.columns)


# Each says whether one change reached a method on some data.
_CHANGES = (
    _descends_from("auto", "transport"),  # their selection
    _compact_network_on_images,  # design 2
    _descends_from("sde-edg", "evos", "koodos"),  # its rate, its units, and its terms for few weights
    _descends_from("auto", "transport"),  # their trees and candidates
    _tunes_itself_on_categories,  # a fold numbers them as a fit at its origin would
)


def revision_of(method: Method, data: Domains) -> int:
    """0 for a method whose results on this data have never changed."""
    return sum(reached(method, data) for reached in _CHANGES)


def identifying_settings(method: Method) -> dict[str, Any]:
    """Without a later setting that changes nothing, so that trials from before it keep their names."""
    later = _LATER_SETTINGS.get(method.name, {}).items()
    return {name: value for name, value in method.get_params().items() if (name, value) not in later}
