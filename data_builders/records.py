"""The builder for the user's own records."""

import hashlib
from collections.abc import Iterator

from capjax.errors import Skips
from capjax.readers.records import stream
from capjax.readers.splits import split_files, split_records
from capjax.records import Record
from data_builders.base import RecordBuilder


class Records(RecordBuilder):
    """Pictures with their context and captions, from JSON Lines."""

    def fingerprint(self) -> Iterator[bytes]:
        for split, path in split_files(self.source).items():
            yield f"{split} {path.resolve()}".encode(errors="replace")
            for record in stream(path, Skips(allowed=True, quiet=True)):
                if record.image:
                    status = record.image.stat()
                    yield f"{record.id} {status.st_size} {status.st_mtime_ns}".encode()
            with path.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()

    def records(self, skips: Skips) -> Iterator[tuple[str, Record]]:
        return split_records(self.source, skips)
