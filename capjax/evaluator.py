"""Captioning a split of a data set and scoring the result."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from capjax import console, images
from capjax.captioner import load
from capjax.data import prepared
from capjax.errors import BadRecordError, CapjaxError, Skips, suggest
from capjax.evaluation.scores import Scores, check_options, score
from capjax.files import StrPath, atomic, write_json
from capjax.readers.splits import SPLITS, split_files, split_records
from capjax.records import Record


def evaluate(
    model: StrPath,
    data: StrPath,
    output: StrPath | None = None,
    *,
    split: str = "test",
    data_dir: StrPath | None = None,
    skip_bad: bool = False,
    metrics: Iterable[str] | None = None,
    tokenizer: str = "ptb",
    **decode: Any,
) -> Scores:
    """Returns a model's scores, and writes predictions.jsonl and scores.json in `output` if there is one.

    `data` is a records file or folder, or a prepared name. `split` may also be "all". `metrics` and
    `tokenizer` are as for `score`, and `decode` as for `Captioner.caption`.
    """
    if split not in (*SPLITS, "all"):
        raise CapjaxError(f"{split}: there is no such split; {suggest(split, (*SPLITS, 'all'))}")
    metrics = check_options(metrics, tokenizer)
    wanted = SPLITS if split == "all" else (split,)

    # A first pass finds any bad record before the slow part begins.
    skips = Skips(skip_bad)
    references: dict[str, tuple[str, tuple[str, ...]]] = {}
    for record in _records(data, wanted, data_dir, skips):
        with skips.guard():
            _check(record, references)
            references[record.id] = (record.origin, record.references)
    skips.summarize()
    if not references:
        raise CapjaxError(f"{data}: has no {split} records; choose another --split, or --split all.")
    if Path(data).is_file() and None in split_files(Path(data)) and split != "all":
        console.note(f"{data} is split by document, as in training; --split all takes every record")

    if output is not None:
        Path(output).mkdir(parents=True, exist_ok=True)
    captioner, began = load(model), time.perf_counter()
    again = _records(data, wanted, data_dir, Skips(allowed=True, quiet=True))
    good = (record for record in again if references.get(record.id, [None])[0] == record.origin)
    captions = list(console.track(captioner.stream(good, **decode), "captioning", len(references)))
    console.note(f"captioned {len(captions):,} records in {time.perf_counter() - began:.1f} s")
    texts = {key: each for key, (_, each) in references.items()}
    scores = score(captions, texts, metrics=metrics, tokenizer=tokenizer)
    if output is not None:
        with atomic(Path(output) / "predictions.jsonl") as draft:
            draft.write_text("".join(caption.to_json() + "\n" for caption in captions), encoding="utf-8")
        write_json(Path(output) / "scores.json", scores.model_dump())
    return scores


def _records(data: StrPath, splits: tuple[str, ...], data_dir: StrPath | None, skips: Skips) -> Iterator[Record]:
    """Files are read as they are, so that evaluating them needs no TFDS."""
    if Path(data).exists():
        yield from (record for _, record in split_records(Path(data), skips, splits))
    else:
        data_set = prepared.DataSet(data, data_dir=data_dir)
        for split in splits:
            yield from prepared.join([data_set], split)


def _check(record: Record, earlier: dict[str, tuple[str, tuple[str, ...]]]) -> None:
    if not record.references:
        raise BadRecordError(record.origin, "has no caption to score against")
    if record.id in earlier:
        raise BadRecordError(record.origin, f"the id {record.id} is already used at {earlier[record.id][0]}")
    if isinstance(record.image, Path):
        images.decoded(record)
