"""Selections on disk, by a digest of all that they depend on. A record's own text is not stored."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from pydantic import TypeAdapter

from capjax.errors import CapjaxError
from capjax.files import cache_folder
from capjax.records import Kept

_FORMAT = 1
_SPANS = TypeAdapter(Sequence[Kept])


def pack(spans: Sequence[Kept]) -> bytes:
    return zlib.compress(_SPANS.dump_json(spans))


def unpack(packed: bytes) -> Sequence[Kept]:
    return _SPANS.validate_json(zlib.decompress(packed))


def read(keys: Iterable[bytes]) -> dict[bytes, bytes]:
    with _database() as database:
        rows = (database.execute("SELECT * FROM selections WHERE key = ?", (key,)).fetchone() for key in keys)
        return dict(filter(None, rows))


def write(packed: Mapping[bytes, bytes]) -> None:
    with _database() as database:
        database.executemany("REPLACE INTO selections VALUES (?, ?)", packed.items())


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = cache_folder("selections") / f"{_FORMAT}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS selections (key BLOB PRIMARY KEY, spans BLOB)")
            yield database
    except sqlite3.Error as error:
        raise CapjaxError(f"{path}: this cache cannot be used ({error}); delete it, or set CAPJAX_CACHE.") from None
