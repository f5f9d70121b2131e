"""`auto`: backtest a few candidates on the past, blend them and refit."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.data.table import distinct_names
from driftwise.errors import DriftwiseError
from driftwise.methods.base import EVERY_TASK, State
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.registry import method_class
from driftwise.methods.stored import METHOD_RECORDS, RecordedMethod
from driftwise.methods.tabular.own_learner import OwnLearner, is_estimator, label_of
from driftwise.tasks import task_of
from driftwise.validation.out_of_time import OutOfTime
from driftwise.wording import listed

_USUAL = "usual"

_KINDS = {
    "auto/careful-trees": "boosted trees",
    "auto/trees": "boosted trees",
    "tabm": "neural networks",
    "linear": "linear models",
    "auto/words": "regression on the words",
}


@dataclass(kw_only=True)
class Auto(RecordedMethod):
    """Backtest several candidates on the newest past periods, blend them, and refit.

    Attributes:
        candidates: what to blend instead of the usual ones: names of methods, as a list or separated by
            commas, and scikit-learn estimators. The name "usual" stands for the usual ones.
    """

    name: ClassVar[str] = "auto"
    tasks = EVERY_TASK
    forecasts_level = True
    record = "auto-state"
    reads_both = True
    monotone = True
    series_members = ("smoothing", "trees", "table", "naive", "pretrained")

    candidates: str | list[Any] | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        from driftwise.methods.auto.fitting import fit_ensemble

        named, with_usual = self._named()
        for member in named:
            member.learner.check_task(task_of(data))
            member.learner.check_periods(data)
        self.ensemble_, self.notes_, self.evidence_ = fit_ensemble(data, context.caching(), named, with_usual)
        return self

    def check_monotone(self) -> None:
        for member in self._named()[0]:
            member.learner.check_monotone()

    def _named(self) -> tuple[list[Pipeline], bool]:
        """The candidates that the user named, and whether the usual ones join them."""
        given = self.candidates
        if given is None:
            return [], True
        given = given.split(",") if isinstance(given, str) else [given] if is_estimator(given) else given
        if not isinstance(given, list | tuple) or not given:
            raise DriftwiseError(f"auto: candidates must name methods, as in trees,dpnets, not {given!r}.")
        own = list(filter(is_estimator, given))
        names = dict.fromkeys(str(name).strip() for name in given if not is_estimator(name))
        named = [Pipeline(name, method_class(name)()) for name in names if name != _USUAL]
        labels = distinct_names(map(label_of, own))
        named += [Pipeline(label, OwnLearner(estimator=one)) for label, one in zip(labels, own, strict=True)]
        return named, _USUAL in names

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.ensemble_.predict(rows)

    def out_of_time(self) -> OutOfTime | None:
        blend, tested = self.ensemble_, self.ensemble_.out_of_time
        return tested and replace(tested, predictions=blend.blend(tested.predictions, blend.weights)[None])

    def get_state(self) -> State:
        """Without the targets that the members were tested on."""
        ensemble = replace(self.ensemble_, out_of_time=None)
        return METHOD_RECORDS.write(
            self.record, {"ensemble": ensemble, "notes": self.notes_, "evidence": self.evidence_}
        )

    def findings(self) -> list[str]:
        members = self.ensemble_.members
        kinds = Counter[str]()
        for one, weight in zip(members, self.ensemble_.weights, strict=True):
            kinds[_KINDS.get(one.learner.name, one.label)] += weight
        shares = listed([f"{kind} ({weight:.0%})" for kind, weight in kinds.most_common()], 10)
        shares = f"{len(members)} models: {shares if len(kinds) > 1 else f'all {next(iter(kinds))}'}"
        shares = shares if len(members) > 1 else f"nothing, since one model did best: {next(iter(kinds))}"
        unconfirmed = [row.get("candidate") for row in self.evidence_ if not row.get("borne_out", True)]
        unconfirmed.append("re-centred trees")  # they follow any movement, which shows no kind of drift
        drift = [
            line
            for one in members
            if one.learner.tells_of_drift and one.label not in unconfirmed
            for line in one.learner.findings()
        ]
        tempered = f"; temperature {old.value:.2f}" if (old := self.ensemble_.calibration) else ""
        return [f"Blends {shares}{tempered}.", *drift, *self.notes_]

    def evidence(self) -> list[dict[str, Any]]:
        return self.evidence_
