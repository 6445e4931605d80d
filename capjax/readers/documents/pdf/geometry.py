"""Rectangles on a page, in points from its top left."""

from collections.abc import Iterable
from typing import NamedTuple


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def around(rects: Iterable["Rect"]) -> "Rect":
        lefts, tops, rights, bottoms = zip(*rects, strict=True)
        return Rect(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    def across(self, other: "Rect") -> float:
        """The width that the two share. It is negative if there is a gap."""
        return min(self.right, other.right) - max(self.left, other.left)

    def along(self, other: "Rect") -> float:
        """The same for height."""
        return min(self.bottom, other.bottom) - max(self.top, other.top)

    def holds(self, other: "Rect") -> bool:
        """Whether the other's centre is inside."""
        x, y = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= x <= self.right and self.top <= y <= self.bottom
