"""What scoring returns."""

from pydantic import BaseModel, ConfigDict

from capjax.evaluation import tables
from capjax.evaluation.measures import Interval


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class Scores(_Result):
    """Scores times 100, as papers print them. Compare only those with equal signatures."""

    count: int
    signature: str
    scores: dict[str, float | None]
    """None where a score has no meaning, such as the precision of no entities."""
    intervals: dict[str, Interval] = {}
    """95%, from a bootstrap over documents."""
    counts: dict[str, tuple[int, int]] = {}
    """The two counts behind each score that is a ratio."""


class Difference(_Result):
    """A system's score less the baseline's."""

    value: float
    interval: Interval | None
    p_value: float | None


class Comparison(_Result):
    """Systems that were scored alike. The first is the baseline of the differences."""

    systems: dict[str, Scores]
    differences: dict[str, dict[str, Difference]]
    """By system, then by score."""

    def table(self, style: str = "terminal") -> str:
        """`style` is "terminal", "markdown", "latex" or "csv"."""
        return tables.comparison(self, style)
