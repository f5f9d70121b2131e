"""How a set of new rows is spelled, which need not be as the training rows were."""

from dataclasses import dataclass, field

from driftwise.errors import DriftwiseError


@dataclass
class Spellings:
    """What the user has said of new rows, and what they have shown. One serves every batch of a file.

    Attributes:
        strict: whether to refuse rows with no time or out of reach, and columns that are not of their kind.
            `monitor` reports those instead.
        used: by column and question, the answer by which earlier batches were read.
    """

    date_format: str | None = None
    decimal: str | None = None
    strict: bool = True
    used: dict[tuple[str, str], str] = field(default_factory=dict)

    def settle(self, column: str, question: str, answer: str) -> str:
        """Hold a column to one answer: earlier batches are scored, and cannot be read again.

        The question is named by the option that answers it, if there is one.
        """
        if self.used.setdefault((column, question), answer) != answer:
            fix = (
                f"Run again with {question}" if question.startswith("--") else f"Write its {question} one way"
            )
            raise DriftwiseError(
                f"Further down, column {column!r} turns out to be spelled otherwise than at first, so "
                f"earlier rows may have been misread. {fix}."
            )
        return answer
