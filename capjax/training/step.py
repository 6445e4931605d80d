"""The compiled parts of training: the first state, one update, and the loss without an update."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh

from capjax import devices
from capjax.data.batching import Batch, round_up
from capjax.layers.blueprint import Blueprint, Weights
from capjax.models.contract import Loss, Task
from capjax.training.config import TrainConfig
from capjax.training.optimizer import OptimizerConfig, make_optimizer


class TrainState(NamedTuple):
    """What training changes. Frozen weights are not in it."""

    step: jax.Array
    weights: Weights
    optimizer: optax.OptState


class Report(NamedTuple):
    loss: Loss
    gradient_norm: jax.Array
    examples: jax.Array


class Trainer:
    """Trains any `Task`."""

    def __init__(
        self,
        blueprint: Blueprint[Any],
        config: TrainConfig,
        optimizer: OptimizerConfig,
        mesh: Mesh,
        seed: int,
    ) -> None:
        self._blueprint, self._mesh, self._seed, self._parts = blueprint, mesh, seed, config.accumulate
        task: Task = blueprint.abstract
        self._rates = {name: rate for name in blueprint.parameters if (rate := task.rate(name))}
        self._optimizer = make_optimizer(optimizer, config.steps, self._rates)
        automatic = "float32" if jax.default_backend() == "cpu" else "bfloat16"
        self.dtype = jnp.dtype(automatic if config.precision == "auto" else config.precision)
        self.rows = round_up(config.batch_size, config.accumulate * mesh.size)
        """The batch size, padded so that every part divides among the devices."""

        shapes = jax.eval_shape(self._first_state, {name: blueprint.shapes[name] for name in self._rates})
        self._shardings = devices.by_size(mesh, shapes)
        self.abstract_state: TrainState = jax.tree.map(
            lambda x, sharding: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
            shapes,
            self._shardings,
        )
        self._update = jax.jit(
            self._pure_update, donate_argnums=0, out_shardings=(self._shardings, devices.replicated(mesh))
        )
        self._evaluate = jax.jit(lambda weights, batch: self._loss(weights, batch, None))

    def initialize(self, pretrained: Weights) -> tuple[TrainState, Weights]:
        """The first state and the frozen weights, each made where it will stay."""

        def make(pretrained: Weights) -> tuple[TrainState, Weights]:
            weights = self._blueprint.initialize(jax.random.fold_in(jax.random.key(self._seed), 0)) | pretrained
            trained = {name: weights.pop(name) for name in self._rates}
            return self._first_state(trained), weights

        frozen = {name: shape for name, shape in self._blueprint.shapes.items() if name not in self._rates}
        return jax.jit(make, out_shardings=(self._shardings, devices.by_size(self._mesh, frozen)))(pretrained)

    def update(self, state: TrainState, frozen: Weights, batch: Batch) -> tuple[TrainState, Report]:
        """Takes one step. The old state is given up to the new one."""
        parts = {name: x.reshape(self._parts, -1, *x.shape[1:]) for name, x in batch.items()}
        return self._update(state, frozen, jax.device_put(parts, devices.by_rows(self._mesh, axis=1)))

    def evaluate(self, weights: Weights, batch: Batch) -> Loss:
        return self._evaluate(weights, jax.device_put(batch, devices.by_rows(self._mesh)))

    def _first_state(self, weights: Weights) -> TrainState:
        return TrainState(jnp.zeros((), jnp.int32), weights, self._optimizer.init(weights))

    def _loss(self, weights: Mapping[str, jax.Array], batch: Batch, key: jax.Array | None) -> Loss:
        task: Task = self._blueprint.bind({name: x.astype(self.dtype) for name, x in weights.items()})
        return task.loss(batch, key)

    def _pure_update(self, state: TrainState, frozen: Weights, parts: Batch) -> tuple[TrainState, Report]:
        keys = jax.random.split(jax.random.fold_in(jax.random.key(self._seed), state.step + 1), self._parts)

        def differentiate(index: Any) -> tuple[Weights, Loss]:
            def total(weights: Weights) -> tuple[jax.Array, Loss]:
                loss = self._loss(frozen | weights, {name: x[index] for name, x in parts.items()}, keys[index])
                return loss.total, loss

            return jax.grad(total, has_aux=True)(state.weights)

        def add(index: Any, sums: Any) -> Any:
            return jax.tree.map(jnp.add, sums, differentiate(index))

        if self._parts == 1:
            gradients, loss = differentiate(0)
        else:
            zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(differentiate, 0))
            gradients, loss = jax.lax.fori_loop(0, self._parts, add, zeros)

        # Dividing last weighs every token alike, however the batch was cut.
        gradients = jax.tree.map(lambda x: x / jnp.maximum(loss.weight, 1e-9), gradients)
        updates, optimizer = self._optimizer.update(gradients, state.optimizer, state.weights)
        weights: Any = optax.apply_updates(state.weights, updates)
        report = Report(loss, optax.tree.norm(gradients), parts["real"].sum())
        return TrainState(state.step + 1, weights, optimizer), report
