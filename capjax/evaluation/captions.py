"""Reading predictions and references, and joining them on id."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from capjax.errors import BadRecordError, CapjaxError, Skips
from capjax.files import StrPath
from capjax.readers import jsonl
from capjax.readers.records import parse
from capjax.records import Caption, Record

Captions = StrPath | Mapping[str, str | Sequence[str]] | Iterable[Caption | Record | Mapping[str, Any]]
"""A JSONL file, captions by id, or things that have an id and a caption."""


class _Refusal(Skips):
    """Scores must cover every id, so nothing can be skipped."""

    def add(self, error: BadRecordError) -> None:
        raise CapjaxError(f"{error}; mend it.") from None


def join(predictions: Captions, references: Captions) -> list[tuple[str, tuple[str, ...]]]:
    """Each reference's prediction and captions. A missing, extra or repeated id is an error."""
    predicted, expected = _by_id(predictions, "predictions"), _by_id(references, "references")
    for record in predicted.values():
        if "caption" not in record.model_fields_set or not isinstance(record.caption, str):
            raise CapjaxError(f'{record.origin}: has no single "caption"; give one text, even an empty one.')
    for record in expected.values():
        if not record.references:
            raise CapjaxError(f'{record.origin}: has no reference to score against; give it a "caption".')
    for ours, theirs, lack in ((expected, predicted, "prediction"), (predicted, expected, "reference")):
        if alone := [record for key, record in ours.items() if key not in theirs]:
            others = f" (nor have {len(alone) - 1:,} more)" if alone[1:] else ""
            raise CapjaxError(
                f"{alone[0].origin}: the id {alone[0].id} has no {lack}{others}; score the same records on both sides."
            )
    return [(str(predicted[key].caption), record.references) for key, record in expected.items()]


def _by_id(captions: Captions, name: str) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for origin, fields in _rows(captions, name):
        with _Refusal().guard():
            record = parse({key: fields[key] for key in ("id", "caption") if key in fields}, origin)
        if found.setdefault(record.id, record) is not record:
            raise CapjaxError(f"{origin}: the id {record.id} is already used at {found[record.id].origin}; keep one.")
    if not found:
        raise CapjaxError(f"{captions if isinstance(captions, str | os.PathLike) else name}: is empty; add captions.")
    return found


def _rows(captions: Captions, name: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if isinstance(captions, str | os.PathLike):
        yield from jsonl.objects(Path(captions), _Refusal())
    elif isinstance(captions, Mapping):
        yield from ((f"{name}[{key!r}]", {"id": key, "caption": value}) for key, value in captions.items())
    else:
        for index, item in enumerate(captions):
            fields = item if isinstance(item, Mapping) else {"id": item.id, "caption": item.caption}
            yield f"{name}[{index}]", fields
