"""Minimum Bayes risk: preferring the caption that agrees most with the others, and with the record's own draft."""

from collections import Counter
from collections.abc import Sequence

from capjax.text.claims import WORD

_DECAY = 0.3
"""How much less a caption's vote counts for each one that is likelier."""
_Grams = Counter[tuple[str, ...]]


def agreement(ranked: Sequence[str], draft: str) -> list[float]:
    """Each caption's weighted overlap with all of them, the likeliest first, and with the draft."""
    captions = list(map(_grams, ranked))
    voters = [(_grams(draft), 1.0), *((grams, 1 / (1 + _DECAY * n)) for n, grams in enumerate(captions))]
    return [sum(weight * _dice(grams, voter) for voter, weight in voters) for grams in captions]


def _grams(text: str) -> _Grams:
    words = WORD.findall(text.casefold())
    return Counter(tuple(words[at : at + n]) for n in (1, 2, 3) for at in range(len(words) - n + 1))


def _dice(first: _Grams, second: _Grams) -> float:
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)
