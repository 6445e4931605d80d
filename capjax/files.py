"""Reading text files, and writing outputs that appear whole or not at all."""

import codecs
import io
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import platformdirs

from capjax.errors import CapjaxError

StrPath = str | os.PathLike[str]


def cache_folder(name: str) -> Path:
    """A folder for things that can be made again, under `CAPJAX_CACHE` or the user's cache."""
    return Path(os.environ.get("CAPJAX_CACHE") or platformdirs.user_cache_path("capjax")).absolute() / name


def open_text(path: Path, newline: str | None = None) -> TextIO:
    """Opens UTF-8, or UTF-16 with its byte order mark. See `is_clean` for bytes that are neither."""
    try:
        raw = path.open("rb")
    except OSError as error:
        raise CapjaxError(f"{path}: cannot be read ({error.strerror}); check the path.") from None
    if raw.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return io.TextIOWrapper(raw, encoding="utf-16", errors="replace", newline=newline)
    return io.TextIOWrapper(raw, encoding="utf-8-sig", errors="surrogateescape", newline=newline)


def is_clean(text: str) -> bool:
    """Whether all of this text from `open_text` was decoded."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return "\0" not in text


def read_text(path: Path, limit: int, newline: str | None = None) -> str:
    with open_text(path, newline) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise CapjaxError(f"{path}: is over the limit of {limit:,} characters; check that it is the right file.")
    if not is_clean(text):
        raise CapjaxError(f"{path}: is not UTF-8 text; save it as UTF-8.")
    return text


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a place to write a file or folder, which becomes `path` only if the block succeeds."""
    if path.exists() and not (path.is_file() or path.is_dir()):  # A pipe or device cannot be replaced.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            old = path.replace(draft.with_suffix(".old"))
            draft.replace(path)
            shutil.rmtree(old)
        else:
            draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_manifest(path: Path, supported: int) -> dict[str, Any]:
    """Reads a JSON file that capjax wrote, and checks its format version."""
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise CapjaxError(f"{path}: is damaged; restore it from a copy.") from None
    check_format(path, version, supported)
    return manifest


def check_format(where: object, version: object, supported: int) -> None:
    if version not in range(1, supported + 1):
        raise CapjaxError(f"{where}: has format {version!r}, and this capjax reads up to {supported}; upgrade capjax.")
