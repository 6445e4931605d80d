"""Scores as functions of sums over captions, which makes resampling them a matrix product."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Interval = tuple[float, float]

_AT_ONCE = 100


class Measure(NamedTuple):
    rows: np.ndarray
    """[captions, statistics]"""
    of_sums: Callable[[np.ndarray], np.ndarray]
    """From [statistics, ...] to the score, which is NaN where it has no meaning."""
    is_count: bool = False
    """Whether it is a ratio of two counts that are worth reporting."""

    def value(self) -> float:
        return float(self.of_sums(self.rows.sum(0)))

    def each(self) -> np.ndarray:
        """The score of every caption alone."""
        return self.of_sums(self.rows.T)


def ratio(pairs: ArrayLike, *, is_count: bool = True) -> Measure:
    """The sum of the first column over that of the second."""
    return Measure(np.array(pairs, float).reshape(-1, 2), lambda sums: divide(sums[0], sums[1]), is_count)


def mean(values: ArrayLike) -> Measure:
    """The mean of the values that are not NaN."""
    array = np.array(values, float)
    return ratio(np.stack([np.nan_to_num(array), ~np.isnan(array)], axis=1), is_count=False)


def divide(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.where(bottom == 0, otherwise, top / np.where(bottom == 0, 1, bottom))


class Resampler:
    """Draws whole documents, since the captions of one document are not independent."""

    def __init__(self, documents: Sequence[str], samples: int, seed: int = 0) -> None:
        names, self._document_of = np.unique(documents, return_inverse=True)
        self.documents = len(names)
        self._samples, self._seed = samples if self.documents > 1 else 0, seed

    def replicates(self, measures: Mapping[str, Measure]) -> dict[str, np.ndarray]:
        """Each score on each bootstrap sample. Every call draws the same samples, so systems pair up."""
        if not self._samples:
            return {}
        sums = self._weighted_sums([self._by_document(measure) for measure in measures.values()], self._draws())
        return {name: measure.of_sums(each) for (name, measure), each in zip(measures.items(), sums, strict=True)}

    def p_values(self, first: Mapping[str, Measure], second: Mapping[str, Measure]) -> dict[str, float]:
        """Two-sided approximate randomisation: how often swapping the systems in random documents parts them as far."""
        if not self._samples:
            return {}
        names = [name for name in first if name in second]
        changes = [self._by_document(second[name]) - self._by_document(first[name]) for name in names]
        values = {}
        for name, moved in zip(names, self._weighted_sums(changes, self._swaps()), strict=True):
            a, b = first[name], second[name]
            gaps = b.of_sums(b.rows.sum(0)[:, None] - moved) - a.of_sums(a.rows.sum(0)[:, None] + moved)
            gaps = np.abs(gaps[~np.isnan(gaps)])
            values[name] = (1 + np.sum(gaps >= abs(b.value() - a.value()) - 1e-12)) / (1 + len(gaps))
        return values

    def _by_document(self, measure: Measure) -> np.ndarray:
        return np.stack([np.bincount(self._document_of, column, self.documents) for column in measure.rows.T])

    def _weighted_sums(self, tables: list[np.ndarray], weights: Iterator[np.ndarray]) -> list[np.ndarray]:
        """From tables of [statistics, documents] to tables of [statistics, samples]."""
        stacked = np.concatenate(tables)
        sums = np.concatenate([stacked @ chunk.T.astype(float) for chunk in weights], axis=1)
        return np.split(sums, np.cumsum([len(table) for table in tables[:-1]], dtype=int))

    def _chunks(self, stream: int, high: int) -> Iterator[np.ndarray]:
        random = np.random.default_rng([self._seed, stream])
        for start in range(0, self._samples, _AT_ONCE):
            yield random.integers(high, size=(min(_AT_ONCE, self._samples - start), self.documents))

    def _draws(self) -> Iterator[np.ndarray]:
        for chunk in self._chunks(0, self.documents):
            yield np.stack([np.bincount(drawn, minlength=self.documents) for drawn in chunk])

    def _swaps(self) -> Iterator[np.ndarray]:
        return self._chunks(1, 2)


def interval(replicates: np.ndarray) -> Interval | None:
    """The middle 95% of the replicates that have a meaning."""
    defined = replicates[~np.isnan(replicates)]
    return (float(np.percentile(defined, 2.5)), float(np.percentile(defined, 97.5))) if defined.size else None
