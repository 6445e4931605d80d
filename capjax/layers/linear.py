"""The affine map that all layers use, and its low-rank adapter."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

_xavier = jax.jit(nnx.initializers.xavier_uniform(), static_argnums=1)  # Traced once for each shape.


def project(
    x: Float[Array, "*shape inputs"], kernel: Float[Array, "inputs outputs"], dtype: DTypeLike | None = None
) -> Float[Array, "*shape outputs"]:
    """`x @ kernel` as a product of two matrices. With more axes, XLA's CPU gradient copies both operands.

    The product is made in float32, the only form in which XLA uses a CPU's bfloat16 instructions.
    """
    flat = jnp.matmul(x.reshape(-1, x.shape[-1]), kernel, preferred_element_type=jnp.float32)
    return flat.astype(dtype or jnp.result_type(x, kernel)).reshape(*x.shape[:-1], -1)


class Adapter(nnx.Module):
    """A low-rank change to a linear map, which begins as no change (Hu et al., 2022)."""

    def __init__(self, inputs: int, outputs: int, rank: int, scale: float, *, rngs: nnx.Rngs) -> None:
        self.scale = scale
        self.down = nnx.Param(nnx.initializers.normal((3 * inputs) ** -0.5)(rngs(), (inputs, rank)))
        self.up = nnx.Param(jnp.zeros((rank, outputs)))

    def __call__(self, x: Float[Array, "*shape inputs"]) -> Float[Array, "*shape outputs"]:
        return project(project(x, self.down[...]) * self.scale, self.up[...])


class Linear(nnx.Module):
    def __init__(
        self, inputs: int, outputs: int, *, bias: bool = True, start_at: float | None = None, rngs: nnx.Rngs
    ) -> None:
        """With `start_at`, the map begins as that constant."""
        initialize = _xavier if start_at is None else nnx.initializers.zeros
        self.kernel = nnx.Param(initialize(rngs(), (inputs, outputs)))
        self.bias = nnx.Param(jnp.full(outputs, start_at or 0, jnp.float32)) if bias else None
        self.adapter: Adapter | None = nnx.data(None)

    def __call__(self, x: Float[Array, "*shape inputs"]) -> Float[Array, "*shape outputs"]:
        y = project(x, self.kernel[...])
        y = y if self.adapter is None else y + self.adapter(x)
        return y if self.bias is None else y + self.bias[...]


def add_adapters(network: nnx.Module, rank: int, scale: float, rngs: nnx.Rngs) -> None:
    """Gives one to each linear map in the network."""
    for linear in [each for _, each in nnx.iter_modules(network) if isinstance(each, Linear)]:
        inputs, outputs = linear.kernel.shape
        linear.adapter = Adapter(inputs, outputs, rank, scale, rngs=rngs)
