"""Orders of a record's text, most wanted first, so that any later cut loses the least."""

import bisect
from collections.abc import Iterable, Iterator

from capjax.records import Place, Record, TextField
from capjax.text.figures import references
from capjax.text.sentences import sentences


def first_words(record: Record, ocr_words: int) -> Iterator[Place]:
    """The document from its beginning."""
    words, numbers = _ocr(record, ocr_words)
    yield from _whole(record, "title", [0])
    yield from words
    yield from _whole(record, "paragraphs", range(len(record.paragraphs)))
    yield from _whole(record, "mentions", range(len(record.mentions)))
    yield from numbers


def nearest(record: Record, ocr_words: int) -> Iterator[Place]:
    """The sentences that name the figure, the title, then outward from those sentences or from the picture."""
    words, numbers = _ocr(record, ocr_words)
    ranked = sorted(_sentences_by_distance(record), key=lambda pair: pair[0])
    yield from (place for distance, place in ranked if distance == 0)
    yield from _whole(record, "title", [0])
    yield from words
    yield from (place for distance, place in ranked if distance > 0)
    picture = record.image_position or 0
    # The picture stands just before its paragraph; of two equally far, the later one comes first.
    outward = sorted(range(len(record.paragraphs)), key=lambda index: abs(index - picture + 0.4))
    yield from _whole(record, "paragraphs", outward)
    yield from numbers


def _sentences_by_distance(record: Record) -> Iterator[tuple[int, Place]]:
    """Each sentence of the mentions, with how far it is from naming the figure. Looking back counts double."""
    # A record with no mentions may still name its figure in a paragraph.
    field: TextField = "mentions" if record.mentions else "paragraphs"
    for index, text in enumerate(getattr(record, field) if record.mentions or record.label else ()):
        spans = sentences(text)
        naming = [n for n, (start, end) in enumerate(spans) if references(text[start:end], record.label)]
        for n, (start, end) in enumerate(spans):
            at = bisect.bisect(naming, n)
            near = [n - m if m <= n else 2 * (m - n) for m in naming[max(at - 1, 0) : at + 1]]
            distance = min(near, default=n + 1)
            if field == "mentions" or distance == 0:
                yield distance, Place(field=field, index=index, start=start, end=end)


def _ocr(record: Record, limit: int) -> tuple[list[Place], list[Place]]:
    """The picture's distinct words, and apart from them its bare numbers, which are mostly axis ticks."""
    first: dict[str, int] = {}
    for index, word in enumerate(record.ocr):
        first.setdefault(word.text, index)
    words = [index for text, index in first.items() if any(map(str.isalpha, text))][:limit]
    numbers = [index for text, index in first.items() if not any(map(str.isalpha, text))][
        : limit - len(words)
    ]
    return list(_whole(record, "ocr", words)), list(_whole(record, "ocr", numbers))


def _whole(record: Record, field: TextField, indices: Iterable[int]) -> Iterator[Place]:
    return (Place(field=field, index=i, start=0, end=len(record.text(field, i))) for i in indices)
