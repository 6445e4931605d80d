"""Token embeddings and sinusoidal positions."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from capjax.layers.linear import project


def sinusoids(positions: Int[Array, "*shape"], width: int) -> Float[Array, "*shape width"]:
    """Sines in the even channels and cosines in the odd ones (Vaswani et al., 2017)."""
    angles = positions[..., None] * 10000.0 ** (-jnp.arange(0, width, 2) / width)
    return jnp.stack([jnp.sin(angles), jnp.cos(angles)], axis=-1).reshape(*positions.shape, width)


class Embedding(nnx.Module):
    """A table that reads ids as vectors of unit scale, and scores vectors against its rows."""

    def __init__(self, size: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.table = nnx.Param(nnx.initializers.normal(width**-0.5)(rngs(), (size, width)))

    def __call__(self, ids: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        return self.table[...][ids] * self.table.shape[1] ** 0.5

    def logits(self, x: Float[Array, "*shape width"]) -> Float[Array, "*shape size"]:
        return project(x, self.table[...].T, jnp.float32)
