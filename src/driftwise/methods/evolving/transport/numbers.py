"""`transport` for numbers: learners get a detrended target, and a map of the inputs must add to that."""

from dataclasses import replace

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.detrending import Detrend
from driftwise.drift.pipeline import DriftPipeline, DriftSpec, from_period
from driftwise.features.transforms import Transform
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.network import Network
from driftwise.methods.tabular.quick_trees import QuickTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.tasks import task_of

_ROWS_FOR_A_QUICK_FIT = 6000
_WORTHWHILE = 0.9


def number_learners(spec: DriftSpec) -> dict[str, Pipeline]:
    return {
        "linear": Pipeline("linear", Linear(), (Detrend(additive=True),)),
        "network": Pipeline("network", Network(), (Detrend(),)),
        "tabm": Pipeline("tabm", TabM(weight_decay=0.1), (Detrend(),)),
        "trees": Pipeline("trees", QuickTrees(cut_share=0.3), (Detrend(additive=True),)),
    }


def helps(spec: DriftSpec, past: Domains, newest: Domains, context: Context) -> bool:
    """Whether an account that was chosen on the target's strata clearly helps with the numbers themselves.

    Strata cannot tell inputs that drift under a steady rule from inputs whose meaning drifts.
    """
    from driftwise.drift.alignment_fitter import AlignmentFitter

    if spec.family == "classes":
        return False
    task, past = task_of(past), past.sample(_ROWS_FOR_A_QUICK_FIT)
    recent, fitter = (
        from_period(past, spec.since),
        AlignmentFitter(from_period(task.as_classes(past), spec.map_since)),
    )

    def loss(rows: Domains, *before: Transform) -> float:
        quick = Pipeline(
            "", QuickTrees(n_trees=40, learning_rate=0.2, cut_share=0.5), (*before, Detrend(additive=True))
        )
        return task.loss(
            newest.y, quick.fitted(rows, replace(context, validation=None)).predict(newest), newest.weight
        )

    drift = DriftPipeline.of(task.as_classes(recent), fitter, spec, context.seed)
    return loss(recent, drift) < _WORTHWHILE * loss(past)
