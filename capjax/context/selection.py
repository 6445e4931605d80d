"""Fills a record's `selection` by spending a budget of words on a strategy's ranking."""

import itertools
import re
from typing import Literal

from pydantic import NonNegativeInt

from capjax.config import Config
from capjax.context import strategies
from capjax.context.dropout import DropoutConfig
from capjax.records import Record, Selection

_WORD = re.compile(r"\S+")
_STRATEGIES = {"first-words": strategies.first_words, "nearest": strategies.nearest}


class ContextConfig(Config):
    strategy: Literal["first-words", "nearest"] = "first-words"
    words: NonNegativeInt = 500
    ocr_words: NonNegativeInt = 0
    """How many of `words` may come from the picture's own text."""
    dropout: DropoutConfig = DropoutConfig()


def select(record: Record, config: ContextConfig) -> Record:
    spans, pieces, left = [], [], config.words
    for place in _STRATEGIES[config.strategy](record, config.ocr_words):
        if not left:
            break
        text = record.text(place.field, place.index)
        if words := list(itertools.islice(_WORD.finditer(text, place.start, place.end), left)):
            start, end = words[0].start(), words[-1].end()
            spans.append(place.model_copy(update={"start": start, "end": end}))
            pieces.append(text[start:end])
            left -= len(words)
    selection = Selection(strategy=config.strategy, oracle=False, text="\n".join(pieces), spans=tuple(spans))
    return record.replace(selection=selection)
