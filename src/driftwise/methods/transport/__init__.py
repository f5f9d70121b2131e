"""`transport`: learn the map that carries each period to a common frame, and predict there.

What only fitting needs is imported where it is used, since it brings torch.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.maps.pipeline import (
    DriftPipeline,
    DriftSpec,
    ImageFamily,
    ShareModel,
    TableFamily,
    from_period,
)
from driftwise.drift.series.change_points import abrupt_change
from driftwise.drift.target.detrending import Detrend
from driftwise.errors import DriftwiseError, suggest
from driftwise.features.transforms import R, Transform
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.limits import Count, Limits
from driftwise.methods.tabular.own_learner import OwnLearner, is_estimator, label_of
from driftwise.methods.transport.findings import describe_table, describe_warp
from driftwise.methods.transport.learners import class_learners, fit_learners, helps, number_learners
from driftwise.methods.tuning import SelfTuningMethod
from driftwise.tasks import Task, task_of

Period = Annotated[int, Limits(0)]

_QUICK_LEARNER = "tabm"


class _Approach(NamedTuple):
    """What `transport` does for one task. Maps are always fitted to classes, or to strata of the target.

    Attributes:
        confirm: whether a drift model that was chosen on those should stand.
        around_images: what the network for images is wrapped in.
        fixed: the parts of a drift model that mean nothing for the task.
    """

    learners: Callable[[DriftSpec], dict[str, Pipeline]]
    confirm: Callable[[DriftSpec, Domains, Domains, Context], bool]
    around_images: tuple[Transform, ...]
    fixed: dict[str, Any]


class Screening(NamedTuple):
    """A drift model of a table's drift, and whether it is `clear` enough to deserve every learner."""

    spec: DriftSpec
    clear: bool

    @property
    def settings(self) -> dict[str, Any]:
        return vars(self.spec) | {"classifier": None if self.clear else _QUICK_LEARNER}


_APPROACHES = {
    "classification": _Approach(class_learners, lambda *_: True, (), {}),
    "regression": _Approach(number_learners, helps, (Detrend(),), {"shares": "steady"}),
}


@dataclass(kw_only=True)
class Transport(SelfTuningMethod):
    """Learn the map that carries each period to a common frame, and learn there.

    For numbers it also forecasts the target's level and seasons, entities' levels and columns' effects.

    Every setting that is None is chosen on the newest past periods.

    Attributes:
        family: the kind of drift.
        since: the first period whose rows teach the classifier, counted from 0.
        map_since: the first period whose rows teach the map.
        shares: how the class shares are forecast.
        refine: train the map further, together with a small classifier.
        classifier: "linear", "mixture", "network", "tabm" or "trees", a dictionary of their weights in a
            blend, or a scikit-learn estimator.
        steps: training steps of the network for images; None scales them with the images.
    """

    name: ClassVar[str] = "transport"
    tasks = EVERY_TASK
    forecasts_level = True
    record = "transport-state"
    tells_of_drift = True
    min_periods: ClassVar[int] = 2

    family: Literal[TableFamily, ImageFamily] | None = None
    since: Period | None = None
    map_since: Period | None = None
    shares: ShareModel | None = None
    refine: bool | None = None
    classifier: Any = None
    steps: Count | None = None

    def undecided(self) -> bool:
        return None in (self.family, self.since, self.map_since, self.shares, self.refine, self.classifier)

    def fit(self, data: Domains, context: Context) -> Self:
        families = get_args(TableFamily if data.images is None else ImageFamily)
        if self.family not in (None, *families):
            kind = "a table" if data.images is None else "images"
            raise DriftwiseError(
                f"transport has no family {self.family!r} for {kind}. Choose from: {', '.join(families)}."
            )
        self.chosen_, task = {}, task_of(data)
        if is_estimator(self.classifier) and data.images is not None:
            raise DriftwiseError("transport reads raw images with its own network. Use yours with --encoder.")
        learners = self._learners(task, DriftSpec())
        if "mixture" not in learners and (self.family == "classes" or self.shares not in (None, "steady")):
            raise DriftwiseError(f"transport's family 'classes' and its shares are not for {task.predicts}.")
        for name, weight in self._blend(DriftSpec(), learners).items():
            if name not in learners or not (isinstance(weight, Real) and weight > 0):
                advice = suggest(str(name), learners) if name not in learners else "Give it a weight above 0."
                raise DriftwiseError(f"transport cannot use the classifier {name!r}. {advice}")
        self.evidence_: list[dict[str, Any]] = []
        return super().fit(data, context)

    def regime(self, data: Domains) -> int | None:
        return abrupt_change(data) if data.images is None else None

    def choose(self, past: Domains, newest: Domains, context: Context) -> None:
        if past.images is not None:
            from driftwise.drift.maps.warps import simplest_warp, warp_errors

            classes = map(self.task_.as_classes, (past, newest))
            errors: dict[str, float] = {self.family: 0.0} if self.family else warp_errors(*classes)
            self.chosen_ = {"family": simplest_warp(errors)}
            self.evidence_ = [
                {"family": name, "mismatch": errors[name]} for name in errors if not self.family
            ]
            if context.validation is not None:  # otherwise a refit follows, and this network would go unused
                self.learn(past, context)
            return
        spec = self.diagnose(past, newest, context.share(0.4))
        self._learn_table(past, spec, replace(context, validation=newest))

    def diagnose(self, past: Domains, newest: Domains, context: Context) -> DriftSpec:
        """The drift model of a table's drift that the newest periods bear out, from quick fits alone."""
        return self.screen(past, newest, context, thorough=True).spec

    def screen(self, past: Domains, newest: Domains, context: Context, thorough: bool = False) -> Screening:
        """The same, but the dear families are searched only if the cheap ones show that it may pay."""
        from driftwise.drift.maps.selection import Selection

        task = task_of(past)
        approach = _APPROACHES[task.name]
        fixed = approach.fixed | {
            item.name: value for item in fields(DriftSpec) if (value := getattr(self, item.name)) is not None
        }
        if len(fixed) == len(fields(DriftSpec)):
            return Screening(DriftSpec(**fixed), clear=True)
        selection = Selection(task.as_classes(past), task.as_classes(newest), context, fixed)
        modest = None if thorough else selection.screen()
        spec = modest or selection.choose()
        best_of_family: dict[str, dict[str, Any]] = {}
        for tried in selection.by_loss():
            best_of_family.setdefault(tried.spec.family, vars(tried.spec) | {"quick_log_loss": tried.loss})
        self.evidence_ = list(best_of_family.values())
        forced = DriftSpec(**fixed)
        spec = spec if spec == forced or approach.confirm(spec, past, newest, context) else forced
        return Screening(spec, clear=modest is None and spec != forced)

    def learn(self, data: Domains, context: Context) -> None:
        settings = {item.name: self.setting(item.name) for item in fields(DriftSpec)}
        spec = DriftSpec(**{name: value for name, value in settings.items() if value is not None})
        context = replace(context, validation=None)
        if data.images is None:
            self._learn_table(data, spec, context)
        else:
            from driftwise.methods.transport.images import fit_images

            around = _APPROACHES[self.task_.name].around_images
            warp, self.ensemble_ = fit_images(data, spec.family, self.steps, around, context)
            self.drift_: Transform = warp
            self.findings_ = describe_warp(warp, data.images.shape)

    def _learn_table(self, data: Domains, spec: DriftSpec, context: Context) -> None:
        from driftwise.drift.maps.fitting import AlignmentFitter

        classes, learners = self.task_.as_classes(data), self._learners(self.task_, spec)
        fitter = AlignmentFitter(from_period(classes, spec.map_since))
        self.drift_ = drift = DriftPipeline.of(from_period(classes, spec.since), fitter, spec, context.seed)
        recent = from_period(data, spec.since)
        self.ensemble_ = blend = fit_learners(recent, drift, learners, self._blend(spec, learners), context)
        weights = dict(zip((member.label for member in blend.members), blend.weights.tolist(), strict=True))
        self.chosen_ = vars(spec) | ({} if is_estimator(self.classifier) else {"classifier": weights})
        self.findings_ = describe_table(drift, blend, data, spec.since)

    def _learners(self, task: Task, spec: DriftSpec) -> dict[str, Pipeline]:
        """The user's own stands where the network would."""
        learners = _APPROACHES[task.name].learners(spec)
        if is_estimator(self.classifier):
            own, label = OwnLearner(estimator=self.classifier), label_of(self.classifier)
            own.check_task(task)
            learners[label] = replace(learners["network"], label=label, learner=own)
        return learners

    def _blend(self, spec: DriftSpec, learners: dict[str, Pipeline]) -> dict[str, float]:
        wanted = self.setting("classifier")
        if wanted is None:
            usual = [name for name in learners if name != _QUICK_LEARNER]
            return dict.fromkeys(["mixture"] if spec.family == "classes" else usual, 1.0)
        return (
            wanted
            if isinstance(wanted, dict)
            else {label_of(wanted) if is_estimator(wanted) else wanted: 1.0}
        )

    def carry(self, rows: R) -> R:
        """The rows as they would look in the newest past period."""
        return (self.drift_.alignment if isinstance(self.drift_, DriftPipeline) else self.drift_).apply(rows)

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.drift_.restore(self.ensemble_.predict(self.drift_.apply(rows)), rows)

    def findings(self) -> list[str]:
        return self.findings_

    def evidence(self) -> list[dict[str, Any]]:
        return self.evidence_
