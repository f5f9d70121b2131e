"""What a check saw in a column, and the one policy that acts on it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.wording import shown

Kind = Literal["leak", "identifier", "time", "constant", "dropped", "unusable"]
Certainty = Literal["sure", "doubtful", "faint"]
NOT_KNOWN = "not known in time: "
_MOST_NAMED = 8


@dataclass(frozen=True)
class Finding:
    """`evidence` says in a few words what was seen, and `option` overrules or settles it."""

    kind: Kind
    column: str
    evidence: str
    certainty: Certainty = "sure"
    option: str = ""

    @property
    def reason(self) -> str:
        """For leaving the column out."""
        return NOT_KNOWN * (self.kind == "leak") + self.evidence

    @property
    def message(self) -> str:
        match self.kind, self.certainty:
            case "leak", "sure":
                return (
                    f"is left out, since it was filled in after the row's time ({self.evidence}). If it is "
                    f"known by then, give {self.option}."
                )
            case "leak", _:
                return (
                    f"may give the target away ({self.evidence}). If it is known at the row's time, give "
                    f"{self.option}; if it is filled in later, give --drop."
                )
            case "time", _:
                return (
                    f"looks like time in disguise ({self.evidence}). Later rows may bring values that no "
                    "model has seen; consider --drop."
                )
            case _, "sure":
                return f"looks like {self.evidence}; driftwise's methods leave it out."
        return f"may be {self.evidence}. If it means something, give {self.option}; if not, give --drop."

    def __str__(self) -> str:
        return f"Column {shown(self.column)} {self.message}"


def acted_on(findings: Sequence[Finding], checked: bool) -> list[Finding]:
    """Those that leave a column out, since they are sure. A doubt is refused, and a faint sign is not told.

    In rows that were `checked` as part of a longer table, that table has settled every doubt.
    """
    sure, doubtful = ([one for one in findings if one.certainty == how] for how in ("sure", "doubtful"))
    if checked:
        return sure
    if doubtful:
        others = len(doubtful) - _MOST_NAMED
        raise DriftwiseError(
            " ".join(map(str, doubtful[:_MOST_NAMED])) + f" So may {others} more." * (others > 0)
        )
    for one in sure:
        if one.kind == "leak":
            warnings.warn(str(one), DriftwiseWarning, stacklevel=2)
    return sure
