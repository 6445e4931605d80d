"""The image encoder that captioners share: pixels in, one vector or a grid of them out."""

from collections.abc import Mapping
from typing import Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, UInt8
from PIL import Image
from pydantic import Field, PositiveInt, model_validator

from capjax.config import Config
from capjax.encoders import hub, resnet
from capjax.errors import CapjaxError
from capjax.layers.blueprint import Blueprint, Weights

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_CROP = 224 / 256


class VisionConfig(Config):
    weights: str | None = "timm/resnet18.a1_in1k"
    """A hub name, a folder or a file. None starts from random weights."""
    averaged_with: str | None = None
    """The weights of a second ResNet, whose features are averaged with the first's."""
    depth: Literal[10, 18, 34, 50, 101, 152] = 18
    width: PositiveInt = 64
    size: int = Field(default=224, gt=0, multiple_of=resnet.STRIDE)
    fit: Literal["crop", "stretch"] = "crop"
    features: Literal["pooled", "grid"] = "pooled"
    mode: Literal["cached", "live", "trained"] = "cached"
    """Frozen and computed once, frozen and computed in every step, or learned with the captioner."""

    @model_validator(mode="after")
    def _random_weights_are_trained(self) -> Self:
        if self.weights is None and (self.mode != "trained" or self.averaged_with):
            raise ValueError("with no weights, mode should be 'trained' and averaged_with should be null")
        return self

    @property
    def sources(self) -> list[str]:
        return [source for source in (self.weights, self.averaged_with) if source]

    def pixels(self, image: Image.Image) -> UInt8[np.ndarray, "size size 3"]:
        """The middle of the image as ImageNet models expect it, or all of it, as a figure's axes need."""
        box = None
        if self.fit == "crop":
            side = min(image.size) * _CROP
            left, top = (image.width - side) / 2, (image.height - side) / 2
            box = (left, top, left + side, top + side)
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BILINEAR, box))

    def pretrained(self) -> Weights:
        """The published weights, under the names that they have in `Vision`."""
        weights: Weights = {}
        for index, source in enumerate(self.sources):
            tower = resnet.import_weights(hub.read_weights(source))
            if misfit := self._misfit(tower, self.depth):
                depth = next((depth for depth in resnet.BLOCKS if not self._misfit(tower, depth)), None)
                cure = f"set model.vision.depth={depth}" if depth else "name the weights of a plain ResNet"
                raise CapjaxError(f"{source}: is not a ResNet-{self.depth} ({misfit}); {cure}.")
            weights |= {f"towers.{index}.{name}": array for name, array in tower.items()}
        return weights

    def _misfit(self, weights: Weights, depth: int) -> str | None:
        return Blueprint(lambda rngs: resnet.ResNet(depth, self.width, rngs=rngs)).misfit(weights)


class Vision(nnx.Module):
    def __init__(self, config: VisionConfig, *, rngs: nnx.Rngs) -> None:
        count = max(1, len(config.sources))
        self.towers = nnx.List([resnet.ResNet(config.depth, config.width, rngs=rngs) for _ in range(count)])
        self.channels = self.towers[0].channels
        self.pooled = config.features == "pooled"
        self.cells = 1 if self.pooled else (config.size // resnet.STRIDE) ** 2

    def __call__(self, pixels: UInt8[Array, "batch size size 3"]) -> Float[Array, "batch cells channels"]:
        x = ((pixels - _MEAN) / _DEVIATION).astype(self._dtype)
        grid = jnp.stack([tower(x) for tower in self.towers]).mean(0).reshape(len(x), -1, self.channels)
        return grid.mean(1, keepdims=True) if self.pooled else grid

    def features(self, batch: Mapping[str, Array]) -> Float[Array, "batch cells channels"]:
        """The batch's cached features, or else those of its pixels."""
        if "image_features" in batch:
            return batch["image_features"].astype(self._dtype)
        blank = jnp.zeros((len(batch["pixels"]), self.cells, self.channels), self._dtype)
        return jax.lax.cond(batch["has_image"].any(), lambda: self(batch["pixels"]), lambda: blank)

    @property
    def _dtype(self) -> jnp.dtype:
        return self.towers[0].stem.conv.kernel.dtype
