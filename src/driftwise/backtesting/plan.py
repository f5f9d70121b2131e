"""The plan of a backtest: all its rows with their folds, in the form that goes to each worker once."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from driftwise.data.context import Cache
from driftwise.data.domains import Domains, Rows
from driftwise.data.images import Images
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.features.fit_schema import Pretrained
from driftwise.features.image_column import EncodedImage, ImageColumn, Sample
from driftwise.features.past.event_log import EventLog
from driftwise.features.schema import Schema
from driftwise.model.decisions import flagged_class
from driftwise.model.events import read_logs, with_events
from driftwise.model.fitting import encode, planned, positive_of
from driftwise.model.pretrained import encoder_names
from driftwise.model.settings import FitSettings
from driftwise.plan.findings import Finding
from driftwise.plan.labelled_table import TargetEncoder
from driftwise.validation.splitter import FoldPlan, RollingOrigin, folds_of

_RARE = 0.2


@dataclass(frozen=True, kw_only=True)
class History:
    """Nothing here has been learned from the rows but their periods and the list of classes.

    Attributes:
        X: the input as the user gave it, for their own estimators.
        values, index: the distinct targets, and each row's index among them, or -1.
        target: their name, if they have one.
        y: the targets as the task scores them, by the `encoder`.
        leaks: the columns that were not known in time. Only the whole table shows where its dates end.
        left_out: how many rows no fold can use, by the first thing that they lack.
        settings: those of every fit, but for the method. Their horizon includes the gap.
        pretrained: the encoders that they name, fetched once for all the origins.
        images: the decoded images, which stand in for the column of `table` that is None.
        series: the columns that name a series, if the rows are any.
        positive: the class whose average precision, recall and precision are scored, if any is.
        probe: made-up rows on which to draw decision boundaries.
        cache: what the fits at one origin leave for those at the next, within one process.
    """

    table: Table
    X: Any
    values: np.ndarray
    index: np.ndarray
    target: Any
    y: np.ndarray
    encoder: TargetEncoder
    leaks: list[Finding]
    left_out: dict[str, int]
    classes: np.ndarray
    weight: np.ndarray | None
    plan: FoldPlan
    settings: FitSettings
    pretrained: Pretrained
    images: Images | None = None
    series: tuple[str, ...] | None = None
    positive: int | None = None
    probe: Table | None = None
    logs: list[EventLog] = field(default_factory=list)
    cache: Cache = field(default_factory=Cache)

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        weight: np.ndarray | None,
        settings: FitSettings,
        origins: Any,
        gap: int,
        events: Any = None,
    ) -> Self:
        """It refuses the table if `fit` would."""
        splitter = RollingOrigin(origins, horizon=settings.horizon, gap=gap)
        splitter.check_settings()
        settings, logs = (
            replace(settings, horizon=settings.horizon + gap),
            read_logs(events, settings.missing),
        )
        judged, whole, _ = planned(replace(settings, time_budget=None), X, y, weight, logs)
        table, used = replace(Table.of(X), missing=judged.missing), whole.placement.rows
        index, targets = np.full(len(table), -1), np.zeros(len(table), whole.y.dtype)
        index[used], targets[used] = whole.index, whole.y
        plan, lacking = folds_of(splitter, whole.placement, index), whole.placement.lacking
        time = judged.time[0] if settings.time is None and judged.time else settings.time
        pretrained = settings.pretrained(table.take(plan.folds[0].train))
        if pretrained.images and pretrained.images.name not in (named := encoder_names(settings.encoder)):
            settings = replace(settings, encoder=[*named, pretrained.images.name])
        if pretrained.text:
            pretrained.text.known = {}
        return cls(
            table=table,
            pretrained=pretrained,
            logs=logs,
            X=X if hasattr(X, "shape") else np.asarray(X, object),
            leaks=[one for one in judged.findings if one.kind == "leak"],
            left_out={lack: int(lacking[lack].sum()) for lack in ("no label", "no weight", "no time")}
            | {lack: int(rows.sum()) for lack, rows in lacking.items() if rows.any()},
            encoder=whole.target,
            values=whole.values,
            index=index,
            target=whole.target_name,
            y=targets,
            classes=whole.target.classes,
            weight=weight,
            plan=plan,
            settings=replace(settings, time=time, **plan.clock.settings()),
        )

    @property
    def seed(self) -> int:
        return self.settings.seed()

    def with_positive(self, wanted: bool) -> Self:
        """The class that the user named or, if one is `wanted` or is rare, the rarer of two."""
        y = self.y[self.plan.folds[-1].train]
        sizes = np.bincount(y, minlength=len(self.classes)) if len(self.classes) else np.zeros(0, np.int64)
        rare = len(sizes) == 2 and (sizes.min() < _RARE * len(y) or self.settings.monotonic_cst)
        if not (wanted or self.settings.decides or rare):
            return self
        positive = positive_of(self.settings, self.encoder, sizes.tolist())
        # Named, so that every origin takes the same class.
        return replace(
            self, positive=positive, settings=replace(self.settings, positive=self.classes[positive])
        )

    @property
    def new_classes(self) -> np.ndarray:
        """Those that some origin is tested on and has not learned."""
        if not len(self.classes):
            return self.classes
        new = [np.setdiff1d(self.y[fold.test], self.y[fold.train]) for fold in self.plan.folds]
        return self.classes[np.unique(np.concatenate(new))]

    @property
    def flagged_class(self) -> int | None:
        """The one that cut-offs are for."""
        return flagged_class(self.classes, self.positive, self.y[self.plan.period >= 0])

    def for_workers(self, keep_input: bool) -> Self:
        """Only a user's own estimators need the input as it was given."""
        history = self if self.settings.image is None else self._with_images_read()
        return history if keep_input else replace(history, X=None)

    def _with_images_read(self) -> Self:
        """Read each image once, so that workers need no files. The first origin's rows choose their size."""
        assert self.settings.image is not None
        at, used = self.table.find(self.settings.image, "image"), np.flatnonzero(self.plan.period >= 0)
        index = np.searchsorted(used, np.arange(len(self.table))).clip(max=len(used) - 1)
        sources, (encoder, _, column), images = list(self.table.sources), self.pretrained, None
        if encoder and column:  # it learns nothing from the rows, so its features serve every origin
            features = column.features(self.table.take(used), at, encoder)
            sources[at] = [EncodedImage(features[row]) for row in index]
        else:
            column = ImageColumn.of(Sample.of(self.table.take(self.plan.folds[0].train), at))
            sources[at], images = None, column.images(self.table.take(used), at).take(index)
        return replace(self, table=replace(self.table, sources=tuple(sources)), images=images)

    def rows(self, rows: np.ndarray) -> Table:
        if self.images is None:
            return self.table.take(rows)
        pixels = [self.images.source[at].transpose(1, 2, 0) for at in self.images.index]
        sources = tuple(pixels if cells is None else cells for cells in self.table.sources)
        return replace(self.table, sources=sources).take(rows)

    def joined(self, schema: Schema, rows: np.ndarray) -> Table:
        """With the columns that this schema makes of the events."""
        return with_events(schema, self.rows(rows), self.logs, self._spellings)

    def encoded(self, schema: Schema, rows: np.ndarray) -> Rows:
        return schema.rows(self.joined(schema, rows), self._spellings)

    @property
    def _spellings(self) -> Spellings:
        return Spellings(decimal=self.settings.decimal, strict=False)

    def given(self, schema: Schema, rows: np.ndarray) -> Any:
        """For the user's own estimators: the rows as they came, and then the columns of any events."""
        X = _safe_indexing(self.X, rows)
        if not schema.events.names:
            return X
        table = self.joined(schema, rows)
        added = {
            name: table.column(table.names.index(name)).to_pandas().array for name in schema.events.names
        }
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        return pd.concat([X, pd.DataFrame(added, X.index)], axis=1)

    def labels(self, rows: np.ndarray) -> np.ndarray:
        return self.values[self.index[rows]]

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weight is None else self.weight[rows]

    def encode(self, origin: int, **changes: Any) -> tuple[Schema, Domains]:
        """The first half of a fit on the table as it stood at the end of this period."""
        plan, rows = self.plan, np.flatnonzero(self.plan.known_after(origin))
        y = self.labels(rows) if self.target is None else pd.Series(self.labels(rows), name=self.target)
        settings = replace(self.settings, time_budget=None, **changes)  # the baselines get every row
        if self.leaks:
            dropped = [settings.drop] if np.ndim(settings.drop) == 0 else list(settings.drop)  # type: ignore[arg-type]
            settings = replace(settings, drop=[*dropped, *(one.column for one in self.leaks)])
        timing = replace(plan.timing, now=plan.now_at(origin))
        return encode(settings, self.rows(rows), y, self.weights(rows), self.pretrained, timing, self.logs)
