"""A data set's records with the split that each belongs to."""

import hashlib
import itertools
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from capjax.errors import CapjaxError, Skips
from capjax.readers.records import stream
from capjax.records import Record

SPLITS = ("train", "validation", "test")
HELD_OUT = 0.1

# With this many documents, the chance that a split gets none is below one in a billion.
_PLENTY = 200
_OTHER_NAMES = {"val": "validation", "valid": "validation", "dev": "validation"}


def split_records(source: Path, skips: Skips, wanted: Collection[str] = SPLITS) -> Iterator[tuple[str, Record]]:
    """Yields (split, record) from a folder of split files, or from one file split by document."""
    for split, path in split_files(source).items():
        if split is None:
            split_of = _splitter(path)
            pairs = ((split_of(record), record) for record in stream(path, skips))
            yield from (pair for pair in pairs if pair[0] in wanted)
        elif split in wanted:
            records = stream(path, skips)
            if (first := next(records, None)) is None:
                raise CapjaxError(f"{path}: the {split} split is empty; add records to it, or remove the file.")
            yield from ((split, record) for record in itertools.chain([first], records))


def split_files(source: Path) -> dict[str | None, Path]:
    """The data set's files by split. A file that has yet to be split is under None."""
    if not source.is_dir():
        split = _named_split(source)
        return {None if split == "train" else split: source}
    files: dict[str | None, Path] = {}
    for path in sorted(source.iterdir()):
        if (split := _named_split(path)) and files.setdefault(split, path) != path:
            raise CapjaxError(f"{source}: both {files[split].name} and {path.name} are {split} files; keep one.")
    if not files:
        raise CapjaxError(
            f"{source}: holds no train.jsonl, validation.jsonl or test.jsonl; add them, or name one JSONL file."
        )
    return files


def _named_split(path: Path) -> str | None:
    name = _OTHER_NAMES.get(path.stem.lower(), path.stem.lower())
    return name if name in SPLITS and path.suffix.lower() == ".jsonl" else None


def _position(record: Record) -> float:
    """A document's place in 0..1. It depends on nothing else, so it stays put as a file grows."""
    digest = hashlib.sha256((record.document_id or record.id).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _splitter(path: Path) -> Callable[[Record], str]:
    found: set[float] = set()
    for record in stream(path, Skips(allowed=True, quiet=True)):
        found.add(_position(record))
        if len(found) == _PLENTY:
            break
    if len(found) < len(SPLITS):
        return lambda _: "train"

    # Training takes low..high. In a small file the bounds move just enough to give each split a document.
    positions = sorted(found)
    low = min(max(HELD_OUT, positions[1]), positions[-2])
    second_in_training = [position for position in positions if position >= low][1]
    high = min(max(1 - HELD_OUT, second_in_training), positions[-1])

    def split_of(record: Record) -> str:
        position = _position(record)
        return "test" if position < low else "train" if position < high else "validation"

    return split_of
