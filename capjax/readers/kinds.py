"""What kind of input a path is, by its name."""

from collections.abc import Iterator
from pathlib import Path

from capjax.errors import CapjaxError
from capjax.readers import documents, pictures

TABLES = (".csv", ".tsv", ".tab", ".xlsx")
ROWS = (".jsonl", ".ndjson", ".json", *TABLES)


def parts(path: Path) -> tuple[str, str]:
    """The stem and the suffix in lower case, less any .gz."""
    name = Path(path.name.lower().removesuffix(".gz"))
    return name.stem, name.suffix


def metadata_file(folder: Path) -> Path | None:
    """The table that describes a folder of images."""
    tables = [path for path in sorted(folder.iterdir()) if parts(path)[1] in ROWS and _is_visible(path)]
    named = [path for path in tables if parts(path)[0] in ("metadata", "records", "captions")]
    if len(named) > 1:
        raise CapjaxError(f"{folder}: holds both {named[0].name} and {named[1].name}; name the one to read.")
    return next(iter(named), None)


def walk(folder: Path) -> Iterator[Path]:
    """A folder's documents or, if it has none, its images."""
    found = list(_documents(folder)) or [
        p for p in sorted(folder.iterdir()) if _is_visible(p) and parts(p)[1] in pictures.SUFFIXES
    ]
    if not found:
        raise CapjaxError(f"{folder}: holds no metadata file, document or image; name a file.")
    return iter(found)


def _documents(folder: Path) -> Iterator[Path]:
    entries = [path for path in sorted(folder.iterdir()) if _is_visible(path)]
    # In a LaTeX tree, the other files are the paper's parts and figures.
    if mains := list(filter(documents.is_main_tex, entries)):
        yield from mains
        return
    for path in entries:
        if path.is_dir() and not path.is_symlink() and not path.name.endswith("_files"):
            yield from _documents(path)
        elif path.suffix.lower() in documents.SUFFIXES and path.stem.lower() != "readme":
            yield path


def _is_visible(path: Path) -> bool:
    """Not a system's own file, nor the lock of an open Office document."""
    return not path.name.startswith((".", "~$", "__MACOSX"))
