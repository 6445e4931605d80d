"""Where a caption's words stand in its record's text. That they stand there does not make them true."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal

from capjax.records import Box, Place, Record, Span, TextField
from capjax.text import claims
from capjax.text.claims import WORD, Extent

_TRIMMINGS = re.compile(r"^(?:the|an?)\s+|['’]s?$", re.IGNORECASE)
_SHORTEST_COPY = 3
_Kind = Literal["name", "number", "phrase"]


class Sources:
    """A record's title, mentions, paragraphs, OCR and label, compared by words, whatever their case."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._texts: dict[tuple[TextField, int], str] = {
            ("title", 0): record.title,
            **{("mentions", index): text for index, text in enumerate(record.mentions)},
            **{("paragraphs", index): text for index, text in enumerate(record.paragraphs)},
            ("ocr", 0): record.ocr_text,
            ("label", 0): record.label,
        }
        self._keys = {where: f" {_key(text)} " for where, text in self._texts.items()}
        self._all = "|".join(self._keys.values())

    def holds(self, phrase: str) -> bool:
        """Whether the words stand side by side, less a leading article or a possessive."""
        return f" {_key(_TRIMMINGS.sub('', phrase))} " in self._all

    def lacking(self, caption: str) -> list[Extent]:
        """The caption's names and numbers that stand nowhere, in order."""
        return sorted(
            (a, b) for a, b in (*claims.names(caption), *claims.numbers(caption)) if not self.holds(caption[a:b])
        )

    def copied(self, caption: str) -> list[Extent]:
        """The longest stretches of three words or more that stand in the sources, from the left."""
        words, extents, first = list(WORD.finditer(caption)), [], 0
        while first < len(words):
            start = words[first].start()
            ends = (word.end() for word in itertools.islice(words, first, None))
            held = list(itertools.takewhile(lambda end, at=start: f" {_key(caption[at:end])} " in self._all, ends))  # type: ignore[misc]
            if len(held) >= _SHORTEST_COPY:
                extents.append((start, held[-1]))
            first += len(held) if len(held) >= _SHORTEST_COPY else 1
        return extents

    def spans(self, caption: str, likely: Sequence[Place] = ()) -> tuple[Span, ...]:
        """The caption's copied phrases, names and numbers. Of several places, one that is `likely` is given."""
        phrases = [self._span("phrase", caption, extent, likely) for extent in self.copied(caption)]
        likely = [*(span.source for span in phrases if span.source), *likely]
        names = [self._span("name", caption, extent, likely) for extent in claims.names(caption)]
        # A word that the record writes in lower case has a capital only because it opens a sentence.
        names = [span for span in names if not (span.source and self._quote(span.source).islower())]
        loose = [(a, b) for a, b in claims.numbers(caption) if not any(n.start <= a < n.end for n in names)]
        numbers = [self._span("number", caption, extent, likely) for extent in loose]
        return tuple(sorted([*phrases, *names, *numbers], key=lambda span: (span.start, -span.end)))

    def _span(self, kind: _Kind, caption: str, extent: Extent, likely: Sequence[Place]) -> Span:
        start, end = extent
        found = list(self._find(caption[start:end]))
        preferred = (each for place in likely for each in found if _overlap(each[0], place))
        source, box = next(preferred, found[0] if found else (None, None))
        return Span(
            start=start, end=end, kind=kind, source=source, box=box, unsupported=not self.holds(caption[start:end])
        )

    def _find(self, phrase: str) -> Iterator[tuple[Place, Box | None]]:
        wanted = f" {_key(phrase)} "
        for (field, index), text in self._texts.items():
            if wanted not in self._keys[field, index]:
                continue
            words = list(WORD.finditer(text))
            keys = [f" {_key(word[0])}" for word in words]
            offsets = list(itertools.accumulate(map(len, keys), initial=0))
            for match in re.finditer(re.escape(wanted[:-1]) + "(?= |$)", "".join(keys)):
                start = words[bisect.bisect(offsets, match.start()) - 1].start()
                end = words[bisect.bisect_left(offsets, match.end()) - 1].end()
                if field == "ocr":
                    yield self._in_picture(start, end)
                else:
                    yield Place(field=field, index=index, start=start, end=end), None

    def _in_picture(self, start: int, end: int) -> tuple[Place, Box | None]:
        """From offsets in all of the OCR text to its first word there, and the box around all of them."""
        words = self._record.ocr
        offsets = list(itertools.accumulate((len(word.text) + 1 for word in words), initial=0))
        first, last = (bisect.bisect(offsets, at) - 1 for at in (start, end - 1))
        start, end = start - offsets[first], min(end - offsets[first], len(words[first].text))
        place = Place(field="ocr", index=first, start=start, end=end)
        if not (boxes := [word.box for word in words[first : last + 1] if word.box]):
            return place, None
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return place, (min(lefts), min(tops), max(rights), max(bottoms))

    def _quote(self, place: Place) -> str:
        return self._record.text(place.field, place.index)[place.start : place.end]


def _overlap(first: Place, second: Place) -> bool:
    same_text = (first.field, first.index) == (second.field, second.index)
    return same_text and first.start < second.end and second.start < first.end


def _key(text: str) -> str:
    return " ".join(WORD.findall(unicodedata.normalize("NFKC", text).casefold())).replace(",", "")
