"""How often a method's results have changed while its settings stayed the same.

The revision is part of a trial's name, so a changed method runs again and the others still resume. Add a
line here with any such change.
"""

from collections.abc import Callable

from driftwise.data.domains import Domains
from driftwise.methods.base import Method
from driftwise.methods.neural import NeuralMethod
from driftwise.methods.registry import name_of


def _descends_from(*names: str) -> Callable[[Method, Domains], bool]:
    return lambda method, _: any(name_of(base) in names for base in type(method).__mro__)


def _compact_network_on_images(method: Method, data: Domains) -> bool:
    return isinstance(method, NeuralMethod) and method.preset == "compact" and data.images is not None


# Each says whether one change reached a method on some data.
_CHANGES = (
    _descends_from("auto", "transport"),  # their selection
    _compact_network_on_images,  # design 2
    _descends_from("sde-edg", "evos", "koodos"),  # its rate, its units, and its terms for few weights
    _descends_from("auto", "transport"),  # their trees and candidates
)


def revision_of(method: Method, data: Domains) -> int:
    """0 for a method whose results on this data have never changed."""
    return sum(reached(method, data) for reached in _CHANGES)
