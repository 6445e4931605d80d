"""Token embeddings, and positions: sinusoidal or relative."""

import jax.numpy as jnp
import numpy as np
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


class RelativePositions(nnx.Module):
    """A learned score for each head and distance: exact when near, by logarithmic buckets when far (T5)."""

    def __init__(self, buckets: int, farthest: int, heads: int, *, causal: bool) -> None:
        self.farthest, self.causal = farthest, causal
        self.table = nnx.Param(jnp.zeros((buckets, heads)))

    def __call__(self, queries: Int[Array, "queries"], keys: int) -> Float[Array, "heads queries keys"]:
        """`queries` are positions, and the keys stand at 0 to `keys` - 1."""
        offsets = jnp.clip(jnp.arange(keys) - queries[:, None], -self.farthest, self.farthest)
        return self.table[...][self._buckets()].T[:, offsets + self.farthest]

    def _buckets(self) -> Int[np.ndarray, "offsets"]:
        """Worked out on the host, since a device's logarithm could round across a bucket's edge."""
        offsets = np.arange(-self.farthest, self.farthest + 1)
        count = self.table.shape[0] // (1 if self.causal else 2)
        distances, exact = np.maximum(-offsets, 0) if self.causal else np.abs(offsets), count // 2
        far = np.log(np.maximum(distances, exact) / exact) / np.log(self.farthest / exact) * (count - exact)
        buckets = np.where(distances < exact, distances, np.minimum(exact + (far + 1e-9).astype(int), count - 1))
        return buckets if self.causal else buckets + count * (offsets > 0)
