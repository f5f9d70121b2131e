"""The latent structure-aware sequential autoencoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor

from driftwise.errors import DriftwiseError
from driftwise.methods import Choice, Context, Domains, LogUniform, Rows, State, tunable
from driftwise.methods.limits import Limits, Positive, Share, Weight, check_settings
from driftwise.methods.neural import Observer, best_of
from driftwise.methods.papers.lssae_network import Autoencoder, Prior, straight_on
from driftwise.methods.papers.staged import SequenceMethod
from driftwise.nn import Blueprint
from driftwise.nn.inputs import map_rows
from driftwise.nn.presets import Plan
from driftwise.nn.stages import Sequences
from driftwise.tasks import task_of
from driftwise.validation.folds import recent_folds

__all__ = ["LSSAE"]
_PAPER_STEPS = 10_000
_PATHS_DRAWN = 256
_WINDOW_SHARES = (1, 1 / 2, 1 / 4)


@dataclass(kw_only=True)
class LSSAE(SequenceMethod):
    """Split each row into a static code and two that evolve, and forecast those (Qin et al., 2022).

    Time reaches the classifier only as a bias on each class, so it follows changing class shares but cannot
    turn a boundary. On images, `compact` multiplies λ1 by 2, λ3 by 4,000 and the class weight by 200.

    Attributes:
        kl_static, kl_covariate, kl_concept: the paper's λ1, λ2 and λ3, for z^c, z^w and z^v.
        classification_weight: against the other terms' means; by default about 200 divided by the periods.
        prior: the prior of z^v, or "none" for no z^v.
        smoothness: whether to penalize posteriors that move more than `alpha` between periods.
        dynamic_lr_ratio: the learning rate of the dynamic parts, as a share of `lr`.
        free_bits: each dynamic KL term costs nothing below this many nats.
        warm_up: the share of the steps over which the KL terms' weights rise from 0.
        window: learn from this many of the newest periods only; "auto" lets validation choose.
    """

    name = "lssae"

    kl_static: Weight = tunable(1.0, Choice(0.5, 1.0, 2.0))
    kl_covariate: Weight = tunable(1.0, Choice(0.5, 1.0, 2.0))
    kl_concept: Weight = tunable(1.0, Choice(0.5, 1.0, 2.0))
    classification_weight: Positive | None = tunable(None, LogUniform(3, 50))
    prior: Prior = "categorical"
    smoothness: bool = True
    smoothness_weight: Weight = 20.0
    alpha: Weight = tunable(0.05, Choice(0.05, 0.1))
    dynamic_lr_ratio: Positive = 0.1
    free_bits: Weight = 0.0
    warm_up: Share = 0.0
    window: Annotated[int, Limits(2)] | Literal["auto"] | None = None

    def build(self, blueprint: Blueprint) -> Autoencoder:
        return Autoencoder(blueprint, self.prior, self.dynamic_lr_ratio)

    def plan(self, blueprint: Blueprint, n_rows: int) -> Plan:
        plan = super().plan(blueprint, n_rows)
        return replace(plan, steps=self.steps or _PAPER_STEPS) if self.preset == "paper" else plan

    def loss(self, net: Autoencoder, batch: Sequences) -> Tensor:
        terms = net.terms(batch, self.alpha)
        divergence = self.kl_static * net.scale("kl_static") * terms["kl_static"]
        for name, weight in (("kl_covariate", self.kl_covariate), ("kl_concept", self.kl_concept)):
            if name in terms:
                divergence = divergence + weight * net.scale(name) * terms[name].clamp(min=self.free_bits)
        return (
            net.reconstruction_scale * terms["reconstruction"]
            + self._classification_weight(len(batch.seen))
            * net.scale("classification")
            * terms["classification"]
            + (min(1, batch.progress / self.warm_up) if self.warm_up else 1) * divergence
            + self.smoothness * self.smoothness_weight * terms["roughness"]
        )

    def _classification_weight(self, n_stages: int) -> float:
        """The authors weigh it 200 against sums over periods. `compact` stays near their sets' balance."""
        usual = 200 / (n_stages if self.preset == "paper" else min(max(n_stages, 10), 15))
        return self.classification_weight or usual

    def fit(self, data: Domains, context: Context, observer: Observer | None = None) -> Self:
        check_settings(self)
        self.check_periods(data)
        self.windows_: list[dict[str, Any]] = []
        self.window_ = self._choose_window(data, context) if self.window == "auto" else self.window
        return super().fit(_newest(data, self.window_), context, observer)

    def _choose_window(self, data: Domains, context: Context) -> int | None:
        """Compare the whole span, its newer half and its newest quarter on later periods."""
        folds = [(data, context.validation)] if context.validation else recent_folds(data, context.horizon)
        for past, later in folds:
            span = int(past.periods[-1] - past.periods[0]) + 1
            windows = sorted({max(2, round(span * share)) for share in _WINDOW_SHARES}, reverse=True)
            if len(windows) < 2 or len(past.periods) < self.min_periods:
                break
            for place, window in enumerate(windows):
                trial = clone(self).set_params(window=window if place else None)
                trial.fit(past, replace(context.share(1 / (len(windows) + 1 - place)), validation=later))
                self.windows_.append({"window": trial.window, **best_of(trial.task_, trial.checkpoints_)})
        return best_of(task_of(data), self.windows_)["window"] if self.windows_ else None

    def reconstruct(self, rows: Rows) -> np.ndarray:
        """The rows of any periods, encoded and decoded: pixels, or a table's numeric columns."""
        return self.inputs_.restore(map_rows(self.net_.reconstruct, self.net_, self.inputs_, rows))

    @torch.no_grad()
    def generate(
        self,
        periods: Sequence[int] | np.ndarray,
        *,
        hold: Literal["static", "dynamic"] = "static",
        like: Rows | None = None,
        count: int = 1,
        seed: int = 0,
        sample: bool = False,
    ) -> np.ndarray:
        """Sequences (sequence, period, ...) of new pixels or numeric columns, for past or future periods.

        Holding the static code, z^w follows its prior through the periods. Holding the dynamic one, z^w
        stays as in the first period given, and z^c is drawn anew each time. There is one sequence for each
        row of `like`, which starts with that row's z^c, or else `count` of them.

        z^w takes the prior's mean path, which goes on in a straight line after the training periods. With
        `sample`, each sequence draws a path of its own from the prior instead.
        """
        if hold not in ("static", "dynamic"):
            raise DriftwiseError(f"hold must be 'static' or 'dynamic', not {hold!r}.")
        net, count = self.net_, count if like is None else len(like)
        stage = net.stages.of(torch.as_tensor(np.asarray(periods, np.int64)))
        n_stages = int(stage.max()) + 1
        if sample:
            paths = net.covariate.forecast(n_stages, max(count, _PATHS_DRAWN), seed)[:, :count]
        else:
            known = net.covariate.forecast(net.stages.count, _PATHS_DRAWN).mean(dim=1, keepdim=True)
            paths = straight_on(known, n_stages).expand(-1, count, -1)
        static = np.random.default_rng(seed).normal(size=(len(stage), count, net.covariate.size))
        if like is not None:
            static[0] = self.embed(like)
        if hold == "static":
            static[1:] = static[0]
        else:
            stage = stage[:1].expand_as(stage)
        codes = torch.cat([torch.from_numpy(static).to(paths), paths[stage]], dim=2)
        return self.inputs_.restore(torch.stack([net.decoder(step) for step in codes], dim=1).numpy())

    def tuned(self) -> Self:
        return super().tuned().set_params(window=self.window_)

    def findings(self) -> list[str]:
        found = super().findings()
        if self.window_ is not None:
            found.append(f"It learned from the newest {self.window_} periods only.")
        return found

    def evidence(self) -> list[dict[str, Any]]:
        return self.windows_ or super().evidence()

    def get_state(self) -> State:
        return super().get_state() | {"window": self.window_, "windows": self.windows_}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.window_ = None if state["window"] is None else int(state["window"])
        self.windows_ = [dict(row) for row in state["windows"]]


def _newest(data: Domains, window: int | None) -> Domains:
    """The rows of the last `window` calendar periods, and of two periods at least."""
    if window is None:
        return data
    periods = data.periods
    return data.take(data.period >= min(max(int(periods[-1]) + 1 - window, int(periods[0])), periods[-2]))
