"""What all neural methods share, so that each supplies only its loss or its update."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from driftwise.errors import ModelFileError
from driftwise.features.dense import Scaling
from driftwise.methods import Choice, Context, Domains, LogUniform, Method, Rows, State, tunable
from driftwise.methods.limits import Count, Fraction, Limits, Positive, Weight, check_settings
from driftwise.methods.registry import name_of
from driftwise.methods.stored import METHOD_RECORDS
from driftwise.nn import Blueprint, Classifier, Network
from driftwise.nn.batches import Feed, PeriodSampler, Sampler
from driftwise.nn.device import resolve_device, seeded
from driftwise.nn.inputs import Inputs, map_rows
from driftwise.nn.networks import (
    Design,
    EncoderName,
    Preset,
    choose_encoder,
    export_weights,
    place,
    restore_network,
    settle,
)
from driftwise.nn.presets import Plan, preset_plan
from driftwise.nn.training import Training
from driftwise.tasks import Task, task_of

Observer = Callable[[int, Callable[[Rows], np.ndarray]], None]
"""Called at each checkpoint with the steps done and the `predict_raw` of that moment."""

_MOST_VALIDATION_ROWS = 20_000
_MOST_VALIDATION_IMAGES = 2_000


@dataclass(kw_only=True)
class NeuralMethod(Method):
    """A network trained by the shared loop. Override `loss` or `update`, and `build` for more parts.

    Attributes:
        preset: "compact" or "paper": the size of the networks, and every setting that is left at None.
        batch_size: rows from each period in a step.
        width/depth: units in a layer and linear layers of the `mlp` encoder.
        dropout: the share of the encoder's features that is dropped in training.
        scaling: how a table's numeric columns are scaled.
    """

    design: ClassVar[Design] = 2

    preset: Preset = "compact"
    encoder: EncoderName = "auto"
    scaling: Scaling = "robust"
    steps: Count | None = None
    lr: Positive | None = tunable(None, LogUniform(1e-4, 1e-2))
    batch_size: Annotated[int, Limits(2, 65_536)] | None = tunable(None, Choice(8, 16, 32, 64))
    weight_decay: Weight = tunable(0.0, LogUniform(1e-6, 1e-2))
    width: Annotated[int, Limits(1, 16_384)] | None = None
    depth: Annotated[int, Limits(1, 64)] | None = None
    dropout: Fraction = 0.0

    def build(self, blueprint: Blueprint) -> Network:
        """The untrained network. It is built again at `load`, so it may depend only on the settings."""
        return Classifier(blueprint)

    def loss(self, net: Any, batch: Any) -> Tensor:
        return net.risk(net(batch.x), batch.y)

    def update(self, net: Any, batch: Any, optimizer: Optimizer) -> Tensor:
        """Take one step, and return the loss."""
        optimizer.zero_grad()
        loss = self.loss(net, batch)
        loss.backward()
        optimizer.step()
        return loss

    def sampler(self, feed: Feed, plan: Plan) -> Sampler:
        return PeriodSampler(feed, plan)

    def summarize(self, net: Any, data: Domains) -> None:
        """Store in the network whatever it needs of the training rows. Called before it predicts."""

    def plan(self, blueprint: Blueprint, n_rows: int) -> Plan:
        plan = preset_plan(blueprint, n_rows)
        return replace(
            plan,
            steps=self.steps or plan.steps,
            lr=self.lr or plan.lr,
            batch_size=self.batch_size or plan.batch_size,
        )

    def prepare(self, data: Domains, context: Context) -> Training:
        """Everything that `fit` runs, before its first step."""
        check_settings(self)
        self.check_periods(data)
        device = resolve_device(context.device)
        self.task_, self.inputs_ = task_of(data), Inputs.fit(data, self.scaling)
        self.check_task(self.task_)
        blueprint = self._blueprint(data.periods, self.design)
        plan = self.plan(blueprint, len(data))
        data = replace(data, y=self.task_.targets(data))
        feed = Feed(data, self.inputs_.reader(data, device), device, np.random.default_rng(context.seed))
        net = place(self.build(blueprint), device, torch.float32)
        return Training(
            name=name_of(type(self)),
            net=net,
            optimizer=torch.optim.Adam(
                net.parameter_groups(plan.lr), weight_decay=self.weight_decay, fused=True
            ),
            sampler=self.sampler(feed, plan),
            update=self.update,
            plan=plan,
        )

    def fit(self, data: Domains, context: Context, observer: Observer | None = None) -> Self:
        """Train. Given `context.validation`, keep the checkpoint that does best on it."""
        validation = _validation_sample(context)
        self.checkpoints_: list[dict[str, Any]] = []
        kept: dict[str, Tensor] = {}

        def at_checkpoint(step: int, last: bool) -> None:
            if validation is None and observer is None and not last:
                return
            self.summarize(net, data)
            predict = partial(self._predict, net)
            if observer is not None:
                observer(step, predict)
            if validation is not None:
                self.checkpoints_.append(
                    {"step": step, **self.task_.checkpoint_scores(validation, predict(validation))}
                )
            if validation is None or best_of(self.task_, self.checkpoints_)["step"] == step:
                self.step_ = step
                kept.update({name: value.clone() for name, value in net.state_dict().items()})

        with seeded(context.seed, resolve_device(context.device)), torch.enable_grad():
            training = self.prepare(data, context)
            net = training.net
            training.run(context.deadline, at_checkpoint)
        net.load_state_dict(kept)
        self.net_: Any = settle(net)
        self.planned_steps_ = training.plan.steps
        return self

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self._predict(self.net_, rows)

    def _predict(self, net: Network, rows: Rows) -> np.ndarray:
        return self.task_.link(map_rows(net.predict, net, self.inputs_, rows))

    def embed(self, rows: Rows) -> np.ndarray:
        """The features (row, feature) that the rows are classified by."""
        return map_rows(self.net_.embed, self.net_, self.inputs_, rows)

    def tuned(self) -> Self:
        return super().tuned().set_params(steps=self.step_) if self.checkpoints_ else super().tuned()

    def findings(self) -> list[str]:
        blueprint = self.net_.blueprint
        found = [f"The {blueprint.preset} {blueprint.kind} network was trained for {self.step_:,} steps."]
        if self.step_ < self.planned_steps_:
            reason = "validation chose that checkpoint" if self.checkpoints_ else "the time budget ran out"
            found.append(f"{self.planned_steps_:,} steps were planned, but {reason}.")
        return found

    def evidence(self) -> list[dict[str, Any]]:
        return self.checkpoints_

    def get_state(self) -> State:
        fields = {"task": self.task_, "inputs": self.inputs_, "weights": export_weights(self.net_)}
        progress = {
            "step": self.step_,
            "planned_steps": self.planned_steps_,
            "checkpoints": self.checkpoints_,
            "design": self.net_.blueprint.design,
        }
        return METHOD_RECORDS.write("neural-state", fields | progress)

    def set_state(self, state: State) -> None:
        check_settings(self)
        stored = METHOD_RECORDS.read("neural-state", state)
        self.task_, self.inputs_, self.checkpoints_ = stored["task"], stored["inputs"], stored["checkpoints"]
        self.step_, self.planned_steps_ = stored["step"], stored["planned_steps"]
        periods = np.asarray(stored["weights"]["periods"], np.int64)
        if periods.ndim != 1 or len(periods) == 0 or (np.diff(periods) <= 0).any():
            raise ModelFileError("The stored network's periods are damaged. Fit the model again.")
        build = partial(self.build, self._blueprint(periods, stored["design"]))
        self.net_ = settle(restore_network(build, stored["weights"]))

    def _blueprint(self, periods: np.ndarray, design: Design) -> Blueprint:
        return Blueprint(
            kind=choose_encoder(self.encoder, self.preset, self.inputs_.shape),
            preset=self.preset,
            shape=self.inputs_.shape,
            n_classes=self.task_.n_outputs,
            periods=periods,
            width=self.width,
            depth=self.depth,
            dropout=self.dropout,
            design=design,
        )


def best_of(task: Task, scored: list[dict[str, Any]]) -> dict[str, Any]:
    """The best of rows that hold a task's checkpoint scores. Each later score settles a tie."""
    signs = {name: -1 if metric.lower_is_better else 1 for name, metric in task.metrics.items()}
    return max(scored, key=lambda row: [signs[name] * row[name] for name in row if name in signs])


def _validation_sample(context: Context) -> Domains | None:
    rows = context.validation
    if rows is None or len(rows) == 0:
        return None
    return rows.sample(_MOST_VALIDATION_ROWS if rows.images is None else _MOST_VALIDATION_IMAGES)
