"""What every registered captioner must do. A new model adds its tiny configs to VARIANTS."""

import dataclasses

import jax
import numpy as np
import pytest

import capjax
from capjax.data.pictures import Pixels
from capjax.exports import open_trained
from capjax.models.registry import MODELS
from tests.helpers import TINY, TINY_T5, random_resnet, random_t5, read_jsonl, write_jsonl

MULTIMODAL = {"model.name": "multimodal", "model.layer.dropout": 0}
PAPER = {**MULTIMODAL, "model.pointer": False, "model.tied_embeddings": False, "model.layer.norm": "post"}
VARIANTS = {
    "pointer": {**MULTIMODAL, "model.roles": True, "model.vision.features": "grid"},
    "paper": PAPER,
    "image": {**PAPER, "model.encoder_blocks": 0, "model.vision.features": "grid"},
    "t5": {"model.name": "t5", "model.adapters": None, "model.lengths.context": [64, 96]},
}
OVERFIT = {
    "model.lengths": {"context": [32, 64], "caption": [40, 48]},
    "train": {"steps": 300, "checkpoint_every": 300, "log_every": 300},
    "optimizer": {"decay": "linear", "warmup_steps": 20},
    "decode": {"max_length": 40, "batch_size": 8},
}


def test_every_model_is_covered():
    assert {variant["model.name"] for variant in VARIANTS.values()} == set(MODELS)


@dataclasses.dataclass
class Subject:
    folder: object
    records: list

    def __post_init__(self):
        self.trained = open_trained(self.folder)
        config = self.trained.config
        self.featurizer = config.model.featurizer(self.trained.assets, config.context, Pixels(config.model.vision))

    def batch(self, records, rows=None):
        examples = [self.featurizer.featurize(record, record.caption) for record in records]
        return self.featurizer.layout.collate(examples, rows or len(records))

    def call(self, function, batch):
        bound = jax.jit(lambda weights, batch: function(self.trained.blueprint.bind(weights), batch))
        return jax.device_get(bound(self.trained.weights, batch))


@pytest.fixture(scope="module", params=VARIANTS)
def subject(request, tmp_path_factory, sample):
    folder = tmp_path_factory.mktemp(request.param)
    rows = [row | {"image": str(sample / row["image"])} for row in read_jsonl(sample / "train.jsonl")[:8]]
    data = write_jsonl(folder / "data" / "train.jsonl", rows)
    vision = random_resnet(folder / "resnet.safetensors", width=16)
    overrides = {"model.vision": vision, **OVERFIT, **VARIANTS[request.param]}
    if is_t5 := overrides["model.name"] == "t5":
        texts = [f"Write a short caption for Text Title {row['caption']} {row['mentions']}" for row in rows]
        overrides["model.base"] = random_t5(folder / "t5", texts)
    capjax.train(TINY_T5 if is_t5 else TINY, data.parent, folder / "run", overrides=overrides)
    return Subject(folder / "run", capjax.read(data))


def forced(model, batch):
    return model.trace(model.encode(batch), batch["target"]).log_probs


def unseen(record):
    """A record whose caption needs characters that no vocabulary here holds."""
    return record.replace(mentions=(f"{record.label} has λ and Ω, or λ.",), caption="The λ and Ω of 中 and λ.")


def test_cached_equals_teacher_forced(subject):
    def cached(model, batch):
        memory, targets = model.encode(batch), batch["target"]
        state = model.start(memory, 2, targets.shape[1])

        def step(carry, target):
            log_probs, state = model.step(memory, *carry)
            picked = jax.numpy.take_along_axis(log_probs[:, 1], target[:, None], axis=1)[:, 0]
            # Beam 0 writes something else, which beam 1 must not notice.
            ids = jax.numpy.stack([jax.numpy.roll(target, 1), target], axis=1)
            return (state, ids), (picked, jax.nn.logsumexp(log_probs, axis=-1))

        first = jax.numpy.full((len(targets), 2), subject.featurizer.symbols.start)
        return jax.lax.scan(step, (state, first), targets.T)[1]

    batch = subject.batch([*subject.records[:2], unseen(subject.records[2])])
    picked, total = subject.call(cached, batch)
    mask = batch["target_mask"]
    np.testing.assert_allclose(picked.T[mask], subject.call(forced, batch)[mask], atol=2e-4)
    np.testing.assert_allclose(total, 0, atol=1e-5)


def test_padding_and_batch_mates_change_nothing(subject):
    def measure(model, batch):
        return forced(model, batch), model.loss(batch, None)

    record, other = subject.records[:2]
    long = other.replace(mentions=("Zq#xj " * 40,), caption="Zq#xj " * 40, image=None)
    alone, crowded = subject.batch([record]), subject.batch([long, record], rows=4)
    assert crowded["target"].shape[1] > alone["target"].shape[1]
    (first, loss), (second, _) = subject.call(measure, alone), subject.call(measure, crowded)
    length = alone["target_mask"].sum()
    np.testing.assert_allclose(first[0, :length], second[1, :length], atol=2e-4)
    _, padded_loss = subject.call(measure, subject.batch([record], rows=4))
    np.testing.assert_allclose([padded_loss.total, padded_loss.weight], [loss.total, loss.weight], atol=1e-4)


def test_absent_image_and_empty_context_stay_finite(subject):
    record = subject.records[0]
    no_text = record.replace(title="", mentions=())
    records = [record.replace(image=None), no_text, no_text.replace(image=None)]
    blueprint, batch = subject.trained.blueprint, subject.batch(records, rows=4)
    loss = jax.jit(jax.value_and_grad(lambda weights: blueprint.bind(weights).loss(batch, jax.random.key(0)).total))
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(loss(subject.trained.weights)))
    captions = capjax.load(subject.folder).caption(records)
    assert all(caption.caption and np.isfinite(caption.score) for caption in captions)


def test_the_reference_never_reaches_the_input(subject):
    record = subject.records[0]
    first, second = (subject.featurizer.featurize(record.replace(caption=text)) for text in (record.caption, "λ x"))
    np.testing.assert_equal(first, second)


def test_overfits_eight_examples_and_survives_export(subject, tmp_path):
    captions = capjax.load(subject.folder).caption(subject.records)
    assert [each.caption for each in captions] == [record.caption for record in subject.records]
    capjax.export(subject.folder, tmp_path / "export")
    assert capjax.load(tmp_path / "export").caption(subject.records) == captions
