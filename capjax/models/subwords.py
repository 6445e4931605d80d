"""The featurizer of models that read and write subwords, where each context token is a copy slot."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt

from capjax.config import Config
from capjax.context.selection import ContextConfig
from capjax.data.batching import Buckets, Example, Layout
from capjax.data.slots import Slot, Slots
from capjax.data.tokenizer import END, PAD, START, UNKNOWN, Tokenizer
from capjax.models.contract import Featurizer, Pictures, Symbols, Trace
from capjax.records import Caption, Record
from capjax.text.figures import references

ROLES = ("title", "paragraphs", "mentions", "ocr", "reference")
"""What a context token can be: part of a field, or of a reference to the record's own figure."""

_Lengths = Annotated[tuple[PositiveInt, ...], Field(min_length=1), AfterValidator(lambda n: tuple(sorted(n)))]


class LengthConfig(Config):
    """Bucket lengths in tokens. Each pair that occurs is compiled once; text past the longest is cut."""

    context: _Lengths = (256, 512)
    caption: _Lengths = (32, 64)


class SubwordFeaturizer(Featurizer):
    symbols = Symbols(start=START, end=END, banned=(PAD, UNKNOWN, START))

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
        source = Buckets(("context", "roles", "context_mask"), lengths.context)
        self.layout = Layout((source, Buckets(("target", "target_mask"), lengths.caption)))

    def read(self, record: Record, caption: str | None) -> Example:
        tokens = self._tokens(record)
        slots = Slots(self._tokenizer, (slot for slot, _ in tokens))
        example = {
            "context": np.array(slots.ids, np.int32),
            "roles": np.array([role for _, role in tokens], np.int32),
            "context_mask": np.ones(len(tokens), bool),
        }
        if caption is not None:
            writable = slots if self._copies else Slots(self._tokenizer, ())
            # A caption that is cut loses its end id, so the model does not learn to stop in mid-sentence.
            target = [*writable.encode(caption), END][: self._lengths.caption[-1]]
            example |= {"target": np.array(target, np.int32), "target_mask": np.ones(len(target), bool)}
        return example

    def write(self, record: Record, hypotheses: Sequence[Sequence[int]], trace: Trace) -> Caption:
        slots = Slots(self._tokenizer, (slot for slot, _ in self._tokens(record)))
        pieces = [slots.decode(ids) for ids in hypotheses]
        best, *others = dict.fromkeys("".join(each) for each in pieces)
        spans = slots.spans(pieces[0], trace.copied_from[: len(pieces[0])].tolist())
        return Caption(id=record.id, caption=best, alternatives=tuple(others), spans=spans)

    def _tokens(self, record: Record) -> list[tuple[Slot, int]]:
        return list(itertools.islice(self._all_tokens(record), self._lengths.context[-1]))

    def _all_tokens(self, record: Record) -> Iterator[tuple[Slot, int]]:
        assert record.selection is not None
        for place in record.selection.spans:
            text = record.text(place.field, place.index)
            own = references(text[place.start : place.end], record.label) if record.label else []
            for token in self._tokenizer.split(text, place.start, place.end):
                refers = any(start <= token.start - place.start < end for start, end in own)
                yield (
                    Slot(token, place.field, place.index),
                    ROLES.index("reference" if refers else place.field),
                )
