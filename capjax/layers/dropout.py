"""Dropout with an explicit source of randomness."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float


def dropout(x: Float[Array, "*shape"], rate: float, rngs: nnx.Rngs | None) -> Float[Array, "*shape"]:
    """Does nothing without `rngs`, so a network has no training mode to forget."""
    if rngs is None or rate == 0:
        return x
    return jnp.where(jax.random.bernoulli(rngs(), 1 - rate, x.shape), x / (1 - rate), 0)
