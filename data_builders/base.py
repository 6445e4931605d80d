"""What all builders share: a stream of Records becomes ArrayRecord shards, without TensorFlow."""

import abc
import contextlib
import functools
import hashlib
import io
import itertools
import json
import logging
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

import filelock
import numpy as np
import tensorflow_datasets as tfds

from capjax import console, images
from capjax.data import prepared
from capjax.errors import CapjaxError, Skips
from capjax.records import Record

SHARD_BYTES = 64 * 2**20
"""TFDS holds a whole shard in memory while it writes it, so this bounds the memory of a build."""
_DECODED_AT_ONCE = 64


class RecordBuilder(tfds.core.dataset_builder.ShardBasedBuilder):
    """A builder gives `fingerprint` and `records`. A source's builder config is named for its fingerprint."""

    VERSION: ClassVar[Any] = tfds.core.Version(f"{prepared.FORMAT}.0.0")

    def __init__(self, *, source: Path, data_dir: Path, skip_bad: bool = False) -> None:
        self.source = source
        self._skips = Skips(skip_bad)
        fingerprint = hashlib.sha256(f"{skip_bad}".encode())
        for part in self.fingerprint():
            fingerprint.update(part)
        stem = re.sub(r"[^A-Za-z0-9]+", "-", source.resolve().stem).strip("-")[:40] or "data"
        config = tfds.core.BuilderConfig(name=f"{stem}-{fingerprint.hexdigest()[:12]}")
        with _quiet():
            super().__init__(config=config, data_dir=data_dir, file_format="array_record")

    @abc.abstractmethod
    def fingerprint(self) -> Iterator[bytes]:
        """Bytes that change whenever the source does."""

    @abc.abstractmethod
    def records(self, skips: Skips) -> Iterator[tuple[str, Record]]:
        """Yields (split, record) in any order."""

    def prepare(self) -> None:
        """Builds the data set unless it is there. Either way, reports what it lacks."""
        parent = Path(self.data_dir).parent
        parent.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(parent.with_name(f".{parent.name}.lock")), _quiet():
            if self.is_prepared():
                self.info.read_from_directory(self.data_dir)
                self._skips.messages = list(self.info.metadata["skipped"])
                for message in self._skips.messages:
                    console.warn(f"skipped {message}")
            else:
                console.note(f"preparing {self.source} in {self.data_dir}")
                with tempfile.TemporaryDirectory(prefix=".spool-", dir=parent.parent) as spool:
                    self._shards = self._spool(Path(spool))
                    self.download_and_prepare()
                counts = (f"{split.num_examples:,} {name}" for name, split in self.info.splits.items())
                console.note(f"prepared {', '.join(counts)} records")
        self._skips.summarize()

    def _info(self) -> tfds.core.DatasetInfo:
        features = {name: tfds.features.Text() for name in ("id", "document_id", "caption", "record", "origin")}
        # Encoded bytes: TFDS's own image feature needs TensorFlow to write, and decodes as OpenCV dictates.
        image = tfds.features.Tensor(shape=(), dtype=np.str_)
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict({**features, "image": image}),
            metadata=tfds.core.MetadataDict(),
        )

    def _spool(self, folder: Path) -> dict[str, list[Path]]:
        """Checks every record and deals them into files of one shard each, before TFDS writes anything."""
        shards: dict[str, list[Path]] = defaultdict(list)
        room: dict[str, int] = defaultdict(int)
        digests: dict[str, Any] = defaultdict(hashlib.sha256)
        for split, record, image_digest in console.track(self._checked(), "checking records"):
            text = record.replace(image=None).to_json()
            if room[split] <= 0:
                shards[split].append(folder / f"{split}-{len(shards[split])}")
                room[split] = SHARD_BYTES
            with shards[split][-1].open("a") as file:
                file.write(json.dumps([text, record.image and str(record.image), record.origin]) + "\n")
            room[split] -= len(text) + images.file_size(record)
            digests[split].update(text.encode() + image_digest)
        if not shards:
            raise CapjaxError(f"{self.source}: holds no usable records; add some, one JSON object a line.")
        self.info.metadata.update(
            format=prepared.FORMAT,
            digests={split: digest.hexdigest() for split, digest in digests.items()},
            skipped=self._skips.messages,
        )
        return shards

    def _checked(self) -> Iterator[tuple[str, Record, bytes]]:
        pairs = self.records(self._skips)
        with ThreadPoolExecutor() as pool:
            while chunk := list(itertools.islice(pairs, _DECODED_AT_ONCE)):
                checks: list[Future[bytes]] = [pool.submit(_check_image, record) for _, record in chunk]
                for (split, record), check in zip(chunk, checks, strict=True):
                    with self._skips.guard():
                        yield split, record, check.result()

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Any]]:
        return {split: [functools.partial(_examples, path) for path in paths] for split, paths in self._shards.items()}


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hides TFDS's talk of downloads, and its warnings about a config that is new or not yet built."""
    logger = logging.getLogger("absl")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)


def _check_image(record: Record) -> bytes:
    if record.image is None:
        return b""
    images.decoded(record)
    return hashlib.sha256(images.encoded(record)).digest()


def _examples(shard: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    with shard.open() as lines:
        for text, image, origin in map(json.loads, lines):
            record = Record.model_validate_json(text).with_origin(origin)
            data = images.encoded(record.replace(image=Path(image))) if image else b""
            yield record.id, prepared.to_example(record, data)
