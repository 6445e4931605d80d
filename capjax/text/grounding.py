"""Whether a caption's words stand in its record's text. That they stand there does not make them true."""

import re
import unicodedata
from collections.abc import Iterator

from capjax.records import Record

Extent = tuple[int, int]

_NUMBER = r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?"
# Letters and digits are apart, so that "ResNet50" stands in "ResNet-50" and "5" does not stand in "0.5".
_WORD = re.compile(rf"{_NUMBER}|[^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*")
_TRIMMINGS = re.compile(r"^(?:the|an?)\s+|['’]s?$", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(?:^|[.!?:)])[\s\"'“‘(]*$")
_SHORTEST_COPY = 3


class Sources:
    """A record's title, label, paragraphs, mentions and OCR, compared by words, whatever their case."""

    def __init__(self, record: Record) -> None:
        texts = (record.title, record.label, *record.paragraphs, *record.mentions, record.ocr_text)
        self._text = " | ".join(f" {_key(text)} " for text in texts)

    def holds(self, phrase: str) -> bool:
        """Whether the words stand side by side, less a leading article or a possessive."""
        return f" {_key(_TRIMMINGS.sub('', phrase))} " in self._text

    def copied(self, caption: str) -> list[Extent]:
        """The stretches of the caption in which every three words in a row stand in the sources."""
        words, extents = list(_WORD.finditer(caption)), list[Extent]()
        for first, last in zip(words, words[_SHORTEST_COPY - 1 :], strict=False):
            if f" {_key(caption[first.start() : last.end()])} " in self._text:
                overlaps = extents and extents[-1][1] > first.start()
                extents.append((extents.pop()[0] if overlaps else first.start(), last.end()))
        return extents


def numbers(text: str) -> list[Extent]:
    """Numbers written in digits."""
    return [match.span() for match in re.finditer(_NUMBER, text)]


def capitalised(text: str) -> Iterator[Extent]:
    """Words that look like names, for when there is no entity model: capitalised, and not opening a sentence."""
    for word in _WORD.finditer(text):
        opens = _SENTENCE_START.search(text, max(0, word.start() - 4), word.start())
        if word[0][0].isupper() and len(word[0]) > 1 and not opens:
            yield word.span()


def _key(text: str) -> str:
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold())).replace(",", "")
