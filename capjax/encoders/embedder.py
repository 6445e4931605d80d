"""A published CLIP or SigLIP with its own preprocessing: records and texts in, unit vectors out."""

import functools
import string
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tokenizers
from PIL import Image

from capjax import console, devices, images
from capjax.encoders import clip, hub
from capjax.errors import CapjaxError
from capjax.layers.blueprint import Blueprint, digest
from capjax.records import Record

_BATCH = 16
_TEXT_BUCKET = 32
_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Embedder:
    def __init__(self, source: str) -> None:
        """`source` is a hub name, or a folder as Transformers saves one."""
        published = hub.read_json(source, "config.json")
        if published.get("model_type") not in clip.DEFAULTS:
            raise CapjaxError(f"{source}: is a {published.get('model_type')} model; name a CLIP or SigLIP model.")
        text, image = (clip.TowerConfig.read(published, tower) for tower in ("text", "vision"))
        blueprint = Blueprint(lambda rngs: clip.DualEncoder(text, image, rngs=rngs))
        self._preprocessing = hub.read_preprocessing(source)
        self._size, self._is_clip = image.settings["image_size"], image.is_clip
        self._length = text.settings["max_position_embeddings"]
        self._read_tokenizer(source)
        weights = clip.import_weights(hub.read_weights(source))
        if misfit := blueprint.misfit(weights):
            raise CapjaxError(f"{source}: the weights do not fit config.json ({misfit}); fetch the model again.")

        self.name = Path(source).resolve().name if Path(source).is_dir() else source
        devices.keep_compilations()
        self._weights = {name: jax.device_put(weights.pop(name)) for name in list(weights)}
        self._image_tower = jax.jit(lambda weights, pixels: blueprint.bind(weights).image.embed(pixels))
        self._text_tower = jax.jit(lambda weights, *inputs: blueprint.bind(weights).text(*inputs))

    @functools.cached_property
    def identity(self) -> str:
        return f"{self.name}@{digest(self._weights)[:8]}"

    def images(self, records: Sequence[Record]) -> np.ndarray:
        with ThreadPoolExecutor() as pool:
            return self._embed(
                "images", self._image_tower, records, lambda batch: [list(pool.map(self._pixels, batch))]
            )

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """A text that is too long is cut, and keeps its end token."""
        cleaned = [text.translate(_PUNCTUATION) if self._drops_punctuation else text for text in texts]
        ids = [encoding.ids for encoding in self._tokenizer.encode_batch(cleaned)]
        order = np.argsort([len(each) for each in ids], kind="stable")
        return self._embed("texts", self._text_tower, [ids[n] for n in order], self._padded)[np.argsort(order)]

    def _embed(self, label: str, tower: Any, items: Sequence[Any], prepare: Callable[[Any], list[Any]]) -> np.ndarray:
        vectors, rows = [], min(_BATCH, 1 << (len(items) - 1).bit_length())
        with console.progress(f"embedding {label}", len(items)) as advance:
            for start in range(0, len(items), _BATCH):
                inputs = [np.array(each) for each in prepare(items[start : start + _BATCH])]
                full = (np.resize(each, (rows, *each.shape[1:])) for each in inputs)
                with jax.default_matmul_precision("highest"):  # A score should not depend on the device.
                    vectors.append(np.asarray(tower(self._weights, *full))[: len(inputs[0])])
                advance(len(inputs[0]))
        stacked = np.concatenate(vectors)
        return stacked / np.linalg.norm(stacked, axis=1, keepdims=True)

    def _read_tokenizer(self, source: str) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(hub.fetch(source, "tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._length)
        self._tokenizer.encode_special_tokens = True  # "</s>" in a caption is text.
        settings = hub.read_json(source, "tokenizer_config.json")
        padding = settings.get("pad_token") or ""
        self._padding = self._tokenizer.token_to_id(padding if isinstance(padding, str) else padding["content"]) or 0
        # SigLIP was trained without punctuation, and its tokenizer.json lets some through.
        self._drops_punctuation = settings.get("tokenizer_class") == "SiglipTokenizer"

    def _padded(self, batch: Sequence[list[int]]) -> list[Any]:
        lengths = [len(ids) for ids in batch]
        # Padding cannot reach CLIP's end token, so short batches stay short. SigLIP needs all of its padding.
        width = min(-(-max(lengths) // _TEXT_BUCKET) * _TEXT_BUCKET, self._length) if self._is_clip else self._length
        return [[ids + [self._padding] * (width - len(ids)) for ids in batch], lengths]

    def _pixels(self, record: Record) -> np.ndarray:
        image, settings, box = images.decoded(record), self._preprocessing, None
        if self._is_clip:
            # The crop that is left after scaling the short side, without making the whole scaled image.
            side = settings.get("size", self._size)
            side = side.get("shortest_edge", self._size) if isinstance(side, dict) else side
            scaled = np.array(image.size) * side // min(image.size)
            corner = (scaled - self._size) // 2
            box = tuple((np.array([corner, corner + self._size]) * image.size / scaled).flat)
        resized = image.resize((self._size, self._size), Image.Resampling(settings.get("resample", 3)), box)
        return ((np.asarray(resized) / 255 - settings["image_mean"]) / settings["image_std"]).astype(np.float32)
