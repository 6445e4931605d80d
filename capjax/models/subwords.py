"""The featurizer of models that read and write subwords, where each context token is a copy slot."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt

from capjax.config import Config
from capjax.context.config import ContextConfig
from capjax.data.batching import Buckets, Example, Layout
from capjax.data.slots import Slot, Slots
from capjax.data.tokenizer import Tokenizer
from capjax.models.contract import Featurizer, Pictures, Request, Trace
from capjax.records import Caption, Place, Record
from capjax.text.figures import references

ROLES = ("title", "paragraphs", "mentions", "ocr", "reference")
"""What a context token can be: part of a field, or of a reference to the record's own figure."""

_Lengths = Annotated[tuple[PositiveInt, ...], Field(min_length=1), AfterValidator(lambda n: tuple(sorted(n)))]


class LengthConfig(Config):
    """Bucket lengths in tokens. Each pair that occurs is compiled once; text past the longest is cut."""

    context: _Lengths = (256, 512)
    caption: _Lengths = (32, 64)


class SubwordFeaturizer(Featurizer):
    def __init__(
        self,
        context: ContextConfig,
        pictures: Pictures | None,
        tokenizer: Tokenizer,
        lengths: LengthConfig,
        *,
        copies: bool,
    ) -> None:
        super().__init__(context, pictures)
        self._tokenizer, self._lengths, self._copies = tokenizer, lengths, copies
        self.symbols = tokenizer.symbols
        source = Buckets(("context", "roles", "context_mask"), lengths.context)
        self.layout = Layout((source, Buckets(("target", "target_mask"), lengths.caption)))

    def begin(self, prefix: str) -> list[int]:
        return Slots(self._tokenizer, ()).encode(prefix)

    def read(self, record: Record, caption: str | None, request: Request) -> Example:
        listed = self._slots(record, request)
        slots = Slots(self._tokenizer, listed)
        example = {
            "context": np.array(slots.ids, np.int32),
            "roles": np.array(list(_roles(record, listed)), np.int32),
            "context_mask": np.ones(len(listed), bool),
        }
        if caption is not None:
            writable = slots if self._copies else Slots(self._tokenizer, ())
            # A caption that is cut loses its end id, so the model does not learn to stop in mid-sentence.
            target = [*writable.encode(caption), self.symbols.end][: self._lengths.caption[-1]]
            example |= {"target": np.array(target, np.int32), "target_mask": np.ones(len(target), bool)}
        return example

    def write(self, record: Record, hypotheses: Sequence[Sequence[int]], trace: Trace, request: Request) -> Caption:
        slots, given = Slots(self._tokenizer, self._slots(record, request)), len(self.begin(request.prefix))
        # The prefix comes back as it was typed, whatever the vocabulary made of it.
        pieces = [[request.prefix, *slots.decode(ids[given:], started=bool(request.prefix))] for ids in hypotheses]
        best, *others = ("".join(each) for each in pieces)
        spans = slots.spans(pieces[0], [-1, *trace.copied_from[given : len(hypotheses[0])].tolist()])
        return Caption(id=record.id, caption=best, alternatives=tuple(others), spans=spans)

    def _slots(self, record: Record, request: Request) -> list[Slot]:
        assert record.selection is not None
        slots = (slot for place in record.selection.spans for slot in self._split(record, place))
        return list(itertools.islice(slots, self._lengths.context[-1]))

    def _split(self, record: Record, place: Place) -> Iterator[Slot]:
        tokens = self._tokenizer.split(record.text(place.field, place.index), place.start, place.end)
        return (Slot(token, place.field, place.index) for token in tokens)


def _roles(record: Record, slots: list[Slot]) -> Iterator[int]:
    for (field, item), run in itertools.groupby(slots, key=lambda slot: (slot.field, slot.item)):
        own = references(record.text(field, item), record.label) if field and record.label else []
        for slot in run:
            refers = any(start <= slot.token.start < end for start, end in own)
            yield ROLES.index("reference" if refers or not field else field)
