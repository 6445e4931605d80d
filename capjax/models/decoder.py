"""What captioners with a Transformer decoder share: the cached path, the teacher-forced one, and the loss."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from capjax.data.batching import Batch
from capjax.layers.attention import KeyValues
from capjax.layers.pointer import NO_ID, RECENT, Mixture, PointerMemory, windows
from capjax.layers.transformer import Bias, DecoderLayer, Source
from capjax.models.contract import Loss, Model, Trace


class Memory(NamedTuple):
    sources: list[Source]
    pointer: PointerMemory | None


class State(NamedTuple):
    caches: list[KeyValues]
    recent: Int[Array, "batch beams recent"]
    position: Int[Array, ""]


class TransformerCaptioner(Model):
    start_id: int
    label_smoothing: float

    @property
    @abstractmethod
    def layers(self) -> Sequence[DecoderLayer]: ...

    @abstractmethod
    def encode(self, batch: Batch, rngs: nnx.Rngs | None = None) -> Memory: ...

    @abstractmethod
    def embed(self, ids: Int[Array, "*shape"], positions: Array, rngs: nnx.Rngs | None) -> Float[Array, "*shape width"]:
        """The decoder's input."""

    @abstractmethod
    def predict(
        self, x: Float[Array, "batch queries width"], recent: Int[Array, "batch queries recent"], memory: Memory
    ) -> Mixture:
        """The next id, from the last layer's output."""

    def bias(self, positions: Int[Array, "queries"], length: int) -> Bias:
        return None

    def start(self, memory: Memory, beams: int, length: int) -> State:
        rows = (len(memory.sources[0].mask), beams)
        caches = [layer.past.attention.empty_cache(rows, length) for layer in self.layers]
        return State(caches, jnp.full((*rows, RECENT), NO_ID), jnp.array(0))

    def step(
        self, memory: Memory, state: State, ids: Int[Array, "batch beams"]
    ) -> tuple[Float[Array, "batch beams ids"], State]:
        x, caches = self.embed(ids, state.position, None), []
        bias = self.bias(state.position[None], state.caches[0].keys.shape[-2])
        for layer, source, cache in zip(self.layers, memory.sources, state.caches, strict=True):
            x, cache = layer.step(x, source, cache, state.position, bias)
            caches.append(cache)
        recent = jnp.concatenate([ids[..., None], state.recent[..., :-1]], axis=-1)
        return self.predict(x, recent, memory).merged(), State(caches, recent, state.position + 1)

    def decode(
        self, memory: Memory, ids: Int[Array, "batch time"], rngs: nnx.Rngs | None = None
    ) -> Float[Array, "batch time width"]:
        """The last layer's output for ids that begin with the start id."""
        positions = jnp.arange(ids.shape[1])
        x, bias = self.embed(ids, positions, rngs), self.bias(positions, len(positions))
        for layer, source in zip(self.layers, memory.sources, strict=True):
            x = layer(x, source, rngs, bias)
        return x

    def trace(self, memory: Memory, ids: Int[Array, "batch time"]) -> Trace:
        return Trace.of(self._force(memory, ids, None), ids)

    def loss(self, batch: Batch, key: Array | None) -> Loss:
        rngs = None if key is None else nnx.Rngs(key)
        mixture = self._force(self.encode(batch, rngs), batch["target"], rngs)
        return Loss.of(mixture, batch["target"], batch["target_mask"], self.label_smoothing)

    def _force(self, memory: Memory, targets: Int[Array, "batch time"], rngs: nnx.Rngs | None) -> Mixture:
        ids = jnp.pad(targets[:, :-1], ((0, 0), (1, 0)), constant_values=self.start_id)
        return self.predict(self.decode(memory, ids, rngs), windows(ids), memory)
