"""How a set of new rows is spelled, which need not be as the training rows were."""

from dataclasses import dataclass, field

from driftwise.errors import DriftwiseError


@dataclass
class Spellings:
    """What the user has said of new rows, and what they have shown. One serves every batch of a file."""

    date_format: str | None = None
    decimal: str | None = None
    used: dict[str, str] = field(default_factory=dict)

    def settle(self, column: str, spelling: str, option: str) -> str:
        """Hold a column to one spelling: earlier batches are scored, and cannot be read again."""
        if self.used.setdefault(column, spelling) != spelling:
            raise DriftwiseError(
                f"Further down, column {column!r} turns out to be spelled otherwise than at first, so "
                f"earlier rows may have been misread. Run again with {option}."
            )
        return spelling
