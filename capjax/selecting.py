"""Context selection for its own sake: to look at, or to feed another model."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, overload

from capjax import config as configs
from capjax import console
from capjax.context.config import ContextConfig
from capjax.context.selector import Selector
from capjax.errors import CapjaxError, Skips
from capjax.files import atomic
from capjax.readers import kinds
from capjax.readers.options import ReadOptions
from capjax.readers.records import Records, parsed
from capjax.readers.splits import split_files, split_records
from capjax.records import Record


@overload
def select(records: Record, strategy: str = ..., *, skip_bad: bool = ..., **settings: Any) -> Record: ...
@overload
def select(records: Records, strategy: str = ..., *, skip_bad: bool = ..., **settings: Any) -> list[Record]: ...
def select(records: Any, strategy: str = "focus", *, skip_bad: bool = False, **settings: Any) -> Any:
    """Gives a record, or each of a list, a new `selection`, whose `text` is the context and whose spans say why.

    The settings are the keys under `context`, as in `words=150`; see docs/context.md. A list is done in batches.
    """
    is_one = isinstance(records, Record)
    skips = Skips(skip_bad and not is_one)
    done = list(_selected(parsed([records] if is_one else records, skips), strategy, settings, skips))
    skips.summarize()
    return done[0] if is_one else done


def select_file(
    source: Path, output: Path, strategy: str, settings: Mapping[str, Any], options: ReadOptions, skips: Skips
) -> int:
    """Writes JSON Lines, and returns how many. The records of a folder of splits each get their `split`."""
    if output.is_dir() or output.suffix.lower() in (*kinds.TABLES, ".gz"):
        raise CapjaxError(f"{output}: cannot hold JSON Lines; name a file such as selected.jsonl.")
    files = split_files(source)
    if output.resolve() in [path.resolve() for path in files.values()]:
        raise CapjaxError(f"{output}: is also an input; name another file to write.")
    pairs = split_records(source, skips, options=options)
    records = (record for _, record in pairs) if None in files else _joined(pairs)
    count = 0
    with atomic(output) as draft, draft.open("w", encoding="utf-8") as file:
        for record in console.track(_selected(records, strategy, settings, skips), "selecting context"):
            image = record.image and Path(os.path.relpath(record.image.resolve(), output.resolve().parent))
            file.write(record.replace(image=image).to_json() + "\n")
            count += 1
    return count


def _joined(pairs: Iterable[tuple[str, Record]]) -> Iterator[Record]:
    """Each split's file may count its ids from 1, so an id that another has used gets the split's name before it."""
    seen = set[int]()
    for split, record in pairs:
        yield record.replace(split=split, id=f"{split}-{record.id}" if hash(record.id) in seen else record.id)
        seen.add(hash(record.id))


def _selected(records: Iterable[Record], strategy: str, settings: Mapping[str, Any], skips: Skips) -> Iterator[Record]:
    values = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in settings.items()}
    config = configs.build(ContextConfig, {"strategy": strategy}, values, where="context").anchored()
    stamps = tuple(path.stat().st_mtime_ns for key in config.needs for path in config.local_files(key))
    return _selector(config, stamps)((record.replace(selection=None) for record in records), skips)


@functools.lru_cache(maxsize=1)
def _selector(config: ContextConfig, stamps: tuple[int, ...]) -> Selector:
    """Keeps the models loaded from one call to the next, unless their files were replaced."""
    return Selector(config)
