"""Runs the search over a stream of records, in few shapes and in constant memory."""

import itertools
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import jax
from jax.sharding import Mesh

from capjax import devices
from capjax.data.batching import Batch, Example, round_up
from capjax.decoding.config import DecodeConfig
from capjax.decoding.search import Hypotheses, beam_search
from capjax.errors import Skips
from capjax.layers.blueprint import Blueprint, Weights
from capjax.models.contract import Featurizer, Model, Trace
from capjax.records import Caption, Record

_WINDOW = 16
"""How many batches are sorted by length together."""


class Generator:
    def __init__(self, blueprint: Blueprint[Model], featurizer: Featurizer, mesh: Mesh) -> None:
        self._blueprint, self._featurizer, self._mesh = blueprint, featurizer, mesh
        self._search = jax.jit(self._search_and_trace, static_argnames="config")

    def __call__(
        self, weights: Weights, records: Iterable[Record], config: DecodeConfig, skips: Skips
    ) -> Iterator[Caption]:
        """Yields the records' captions in the records' order."""
        remaining, size = iter(records), 0
        with ThreadPoolExecutor() as pool:
            while window := list(itertools.islice(remaining, _WINDOW * config.batch_size)):
                # A few records get a small batch, by powers of two; a long stream keeps to one size.
                size = size or min(config.batch_size, 2 ** math.ceil(math.log2(len(window))))
                pending = [pool.submit(self._featurizer.featurize, record) for record in window]
                yield from self._caption_window(weights, window, _collect(pending, skips), size, config)

    def _caption_window(
        self,
        weights: Weights,
        records: list[Record],
        examples: dict[int, Example],
        size: int,
        config: DecodeConfig,
    ) -> list[Caption]:
        layout, rows = self._featurizer.layout, round_up(size, self._mesh.size)
        order = sorted(examples, key=lambda index: layout.shape(examples[index]))
        groups = [order[start : start + rows] for start in range(0, len(order), rows)]
        # Every batch is dispatched before any is read, so the host works while the devices do.
        results = []
        for group in groups:
            batch = layout.collate([examples[index] for index in group], rows)
            results.append(self._search(weights, jax.device_put(batch, devices.by_rows(self._mesh)), config))

        captions = {}
        for group, result in zip(groups, map(jax.device_get, results), strict=True):
            for row, index in enumerate(group):
                captions[index] = self._finish(records[index], *jax.tree.map(lambda x, row=row: x[row], result))
        return [captions[index] for index in examples]

    def _search_and_trace(self, weights: Weights, batch: Batch, config: DecodeConfig) -> tuple[Hypotheses, Trace]:
        model = self._blueprint.bind(weights)
        memory = model.encode(batch)
        found = beam_search(
            lambda state, ids: model.step(memory, state, ids),
            model.start(memory, config.beams, config.max_length),
            batch["real"],
            self._featurizer.symbols,
            config,
        )
        return found, model.trace(memory, found.ids[:, 0])

    def _finish(self, record: Record, found: Hypotheses, trace: Trace) -> Caption:
        end = self._featurizer.symbols.end
        hypotheses = [
            list(itertools.takewhile(lambda each: each != end, ids))
            for ids, score in zip(found.ids.tolist(), found.scores.tolist(), strict=True)
            if math.isfinite(score)
        ]
        if not hypotheses:  # The constraints left no way to go on.
            return Caption(id=record.id, caption="")
        caption = self._featurizer.finish(record, hypotheses, trace)
        return caption.model_copy(update={"score": round(float(found.scores[0]), 4)})


def _collect(pending: list[Future[Example]], skips: Skips) -> dict[int, Example]:
    examples = {}
    for index, future in enumerate(pending):
        with skips.guard():
            examples[index] = future.result()
    return examples
