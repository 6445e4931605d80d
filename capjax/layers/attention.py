"""Multi-head attention. Projecting keys and values is a step of its own, so that they can be kept."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from capjax.layers.dropout import dropout
from capjax.layers.linear import Linear

MASKED = -1e30
"""Stands for minus infinity where a row with nothing to attend to must stay finite."""


class KeyValues(NamedTuple):
    keys: Float[Array, "*batch heads source depth"]
    values: Float[Array, "*batch heads source depth"]

    def write(self, new: Self, position: Int[Array, ""]) -> "KeyValues":
        """This cache, with `new` at `position`."""
        keys, values = (
            jax.lax.dynamic_update_slice_in_dim(old, part, position, axis=-2)
            for old, part in zip(self, new, strict=True)
        )
        return KeyValues(keys, values)


class Attention(nnx.Module):
    def __init__(
        self,
        width: int,
        heads: int,
        *,
        depth: int | None = None,
        bias: bool = True,
        scaled: bool = True,
        dropout: float = 0.0,
        rngs: nnx.Rngs,
    ) -> None:
        """`depth` is the width of one head. Unless `scaled`, scores are not divided by its root."""
        depth = depth or width // heads
        self.heads, self.dropout, self.scale = heads, dropout, depth**-0.5 if scaled else 1.0
        self.query = Linear(width, heads * depth, bias=bias, rngs=rngs)
        self.key = Linear(width, heads * depth, bias=bias, rngs=rngs)
        self.value = Linear(width, heads * depth, bias=bias, rngs=rngs)
        self.output = Linear(heads * depth, width, bias=bias, rngs=rngs)

    def project(self, source: Float[Array, "*batch source width"]) -> KeyValues:
        return KeyValues(self._split(self.key(source)), self._split(self.value(source)))

    def empty_cache(self, batch: tuple[int, ...], length: int) -> KeyValues:
        shape = (*batch, self.heads, length, self.key.kernel.shape[1] // self.heads)
        zeros = jnp.zeros(shape, self.key.kernel.dtype)
        return KeyValues(zeros, zeros)

    def __call__(
        self,
        x: Float[Array, "*batch target width"],
        source: KeyValues,
        mask: Bool[Array, "*#batch #target source"],
        rngs: nnx.Rngs | None = None,
        bias: Float[Array, "heads target source"] | None = None,
    ) -> Float[Array, "*batch target width"]:
        """A query whose every key is masked reads zeros."""
        queries = self._split(self.query(x)) * self.scale
        scores = jnp.einsum("...td,...sd->...ts", queries, source.keys, preferred_element_type=jnp.float32)
        scores = scores if bias is None else scores + bias
        weights = jax.nn.softmax(jnp.where(mask[..., None, :, :], scores, MASKED)).astype(x.dtype)
        read = jnp.einsum("...ts,...sd->...td", dropout(weights, self.dropout, rngs), source.values)
        read = read.swapaxes(-2, -3).reshape(*x.shape[:-1], -1)
        return self.output(jnp.where(mask.any(-1, keepdims=True), read, 0))

    def _split(self, x: Float[Array, "*batch length width"]) -> Float[Array, "*batch heads length depth"]:
        return x.reshape(*x.shape[:-1], self.heads, -1).swapaxes(-2, -3)
