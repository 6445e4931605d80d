"""How people's files are read."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    context: Path | None = None
    """A text file with the article of a bare image."""
    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The table's column for each field that has an unusual name."""
    root: Path | None = None
    """The folder that a document may take files from. By default it is the document's own."""
    ocr: bool | None = None
    """By default figures with no text layer get OCR, and records do not."""
    fetch_images: bool = False


DEFAULTS = ReadOptions()
