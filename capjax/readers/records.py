"""Reading Records: from a JSONL file, or from an image and a text file."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from capjax import images
from capjax.errors import BadRecordError, CapjaxError, Skips, explain
from capjax.files import StrPath, read_text
from capjax.readers import jsonl
from capjax.records import Record

_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".tif", ".tiff", ".bmp", ".avif", ".jp2"}


def read(path: StrPath, *, context: StrPath | None = None, skip_bad: bool = False) -> list[Record]:
    """Reads a JSONL file of records, or one image with the plain text in the file `context`.

    With `skip_bad`, a bad record is reported on standard error and left out.
    """
    skips = Skips(skip_bad)
    records = list(stream(Path(path), skips, Path(context) if context else None))
    skips.summarize()
    return records


def stream(path: Path, skips: Skips, context: Path | None = None) -> Iterator[Record]:
    """Like `read`, in constant memory."""
    if path.suffix.lower() in _IMAGE_SUFFIXES:
        return iter([_picture(path, context)])
    if context:
        raise CapjaxError(f"{path}: records hold their own context; --context goes with an image.")
    return _jsonl(path, skips)


def parse(fields: Mapping[str, Any], origin: str) -> Record:
    try:
        return Record.model_validate(dict(fields)).with_origin(origin)
    except ValidationError as error:
        raise BadRecordError(origin, explain(error)) from None


def _jsonl(path: Path, skips: Skips) -> Iterator[Record]:
    # A temporary database spills to disk, so the ids of a huge file do not fill the memory.
    with closing(sqlite3.connect("", check_same_thread=False)) as seen:
        seen.execute("CREATE TABLE ids (id TEXT PRIMARY KEY, origin TEXT) WITHOUT ROWID")
        for origin, fields in jsonl.objects(path, skips):
            with skips.guard():
                record = _usable(parse(fields, origin), path.parent)
                if first := seen.execute("SELECT origin FROM ids WHERE id = ?", (record.id,)).fetchone():
                    raise BadRecordError(origin, f"the id {record.id} is already used on line {first[0]}")
                seen.execute("INSERT INTO ids VALUES (?, ?)", (record.id, origin.rpartition(":")[2]))
                yield record


def _usable(record: Record, folder: Path) -> Record:
    if record.image:
        record = record.replace(image=(folder / record.image).absolute())
        images.file_size(record)
    elif not record.has_text:
        raise BadRecordError(record.origin, "has no image, title, paragraphs, mentions or ocr")
    return record


def _picture(path: Path, context: Path | None) -> Record:
    if not path.is_file():
        raise CapjaxError(f"{path}: there is no such image; check the path.")
    text = read_text(context, jsonl.MAX_LINE).strip() if context else ""
    # Blank lines part paragraphs where there are any; otherwise each line is one.
    blocks = re.split(r"\n\s*\n", text) if re.search(r"\n\s*\n", text) else text.splitlines()
    paragraphs = tuple(" ".join(block.split()) for block in blocks)
    return Record(id=path.name, image=path.absolute(), paragraphs=paragraphs).with_origin(str(path))
