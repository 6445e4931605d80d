"""Three ways to tell whether a sentence relates two of its entities."""

import bisect
from collections.abc import Callable, Sequence
from typing import NamedTuple

from capjax.text.claims import Extent
from capjax.text.entities import Node, Recognizer

_SUBJECTS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}


class Pair(NamedTuple):
    sentence: str
    head: Extent
    tail: Extent


class Relation(NamedTuple):
    label: str
    confidence: float


Relate = Callable[[Sequence[Pair]], list[Relation]]


def same_sentence(pairs: Sequence[Pair]) -> list[Relation]:
    return [Relation("the same sentence", 1.0)] * len(pairs)


def same_clause(recognizer: Recognizer, pairs: Sequence[Pair]) -> list[Relation]:
    """Two entities are related if they hang from the same verb with a subject."""
    sentences = list(dict.fromkeys(pair.sentence for pair in pairs))
    trees = dict(zip(sentences, recognizer.parse(sentences), strict=True))
    relations = []
    for sentence, *extents in pairs:
        head, tail = (_clause(trees[sentence], extent) for extent in extents)
        relations.append(Relation(f"the clause of “{trees[sentence][head].text}”", float(head == tail)))
    return relations


def either_way(classify: Callable[[Sequence[Pair]], list[tuple[str, float]]], pairs: Sequence[Pair]) -> list[Relation]:
    """A classifier's relations have a direction, so each pair is also asked about in reverse, in the same batch."""
    found = [Relation(*each) for each in classify([*pairs, *(Pair(text, tail, head) for text, head, tail in pairs)])]
    return [max(both, key=lambda each: each.confidence) for both in zip(found, found[len(pairs) :], strict=False)]


def _clause(tree: list[Node], extent: Extent) -> int:
    """The index of the verb. A relative clause speaks of its noun, and so belongs to that noun's clause."""
    verbs = {node.head for node in tree if node.relation in _SUBJECTS and tree[node.head].relation != "relcl"}
    at = bisect.bisect_left(tree, extent[1], key=lambda node: node.start) - 1
    while at not in verbs and tree[at].head != at:
        at = tree[at].head
    return at
