"""The plan of a backtest: all its rows with their folds, in the form that goes to each worker once."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import _safe_indexing

from driftwise.data.context import Cache
from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.data.pairing import as_column
from driftwise.data.parsing.codes import missing_codes
from driftwise.data.periods import find_time
from driftwise.data.table import Columns, Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError
from driftwise.features.columns import DecimalClues
from driftwise.features.fingerprints import latest_of_each
from driftwise.features.fit_schema import Pretrained
from driftwise.features.image_column import EncodedImage, ImageColumn, Sample
from driftwise.features.labelled_table import LabelledTable, TargetEncoder, about_a_leak, name_of_column
from driftwise.features.schema import EventColumns, Schema
from driftwise.model.decisions import flagged_class
from driftwise.model.events import fit_events
from driftwise.model.fitting import encode
from driftwise.model.monotone import positive_of
from driftwise.model.pretrained import encoder_names
from driftwise.model.settings import FitSettings
from driftwise.validation.splitter import FoldPlan, RollingOrigin

_RARE = 0.2


@dataclass(frozen=True, kw_only=True)
class History:
    """Nothing here has been learned from the rows but their periods and the list of classes.

    Attributes:
        X: the input as the user gave it, for their own estimators.
        values, index: the distinct targets, and each row's index among them, or -1.
        target: their name, if they have one.
        y: the targets as the task scores them, by the `encoder`.
        leaks: the columns that were not known in time, by their dates. They are empty in `table`.
        time: the time column, as it was given or found.
        settings: those of every fit, but for the method. Their horizon includes the gap.
        pretrained: the encoders that they name, fetched once for all the origins.
        images: the decoded images, which stand in for the column of `table` that is None.
        series: the columns that name a series, if the rows are any.
        positive: the class whose average precision, recall and precision are scored, if any is.
        probe: made-up rows on which to draw decision boundaries.
        events: those whose columns `table` has. The first origin's rows chose them.
        cache: what the fits at one origin leave for those at the next, within one process.
    """

    table: Table
    X: Any
    values: np.ndarray
    index: np.ndarray
    target: Any
    y: np.ndarray
    encoder: TargetEncoder
    leaks: dict[str, str]
    classes: np.ndarray
    weight: np.ndarray | None
    plan: FoldPlan
    time: Columns
    settings: FitSettings
    pretrained: Pretrained
    images: Images | None = None
    series: tuple[str, ...] | None = None
    positive: int | None = None
    probe: Table | None = None
    events: EventColumns = EventColumns()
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
        timing = {
            name: getattr(settings, name)
            for name in ("time", "period", "date_format", "decimal", "label_delay", "known_at")
        }
        splitter = RollingOrigin(origins, horizon=settings.horizon, gap=gap, **timing)
        splitter.check_settings()
        table, name = replace(Table.of(X), missing=missing_codes(settings.missing)), getattr(y, "name", None)
        times = find_time(table, settings.time, settings.period, settings.known_at)
        time = times[0] if settings.time is None and times else settings.time
        settings = replace(settings, time=time, horizon=settings.horizon + gap)
        image = None if settings.image is None else table.names[table.find(settings.image, "image")]
        clues = DecimalClues(table, settings.decimal, (*times, image))
        values, index = settings.table_keywords["target"].read(as_column(y), clues)
        usable = index >= 0 if weight is None else (index >= 0) & (weight > 0)
        if (id_name := name_of_column(table, settings.id, "--id")) is not None:
            rows = np.flatnonzero(usable)
            moments = TimeColumn.called(table, times).distinct[1][rows] if times else 0 * rows
            usable[rows] = latest_of_each(table.take(rows), id_name, moments)
            index = np.where(usable | (False if weight is None else weight == 0), index, -1)
        plan = splitter.plan(table, np.where(index >= 0, index, np.nan), usable)
        # The table is checked as a whole, since no origin's rows show where its dates end. What the targets
        # give away is left for each origin to find.
        used = np.flatnonzero(plan.period >= 0)
        whole = LabelledTable.of(
            table.take(used),
            pd.Series(values[index[used]], name=name),
            None,
            **replace(settings, id=None).table_keywords,
            timing=plan.timing,
        )
        leaks = whole.leaks([at for at in whole.inputs if table.names[at] != id_name], by_dates_alone=True)
        targets = np.zeros(len(table), whole.context.y.dtype)
        targets[used] = whole.context.y
        if leaks and len(leaks) == len(whole.inputs) and events is None and whole.image_at is None:
            column, evidence = next(iter(leaks.items()))
            raise DriftwiseError(f"There is no column to learn from: {column!r} {about_a_leak(evidence)}")
        empty = pa.nulls(len(table), pa.string())
        sources = (
            empty if one in leaks else cells for one, cells in zip(table.names, table.sources, strict=True)
        )
        table, added = fit_events(
            settings, replace(table, sources=tuple(sources)), events, plan.folds[0].train
        )
        pretrained = settings.pretrained(table.take(plan.folds[0].train))
        if pretrained.images and pretrained.images.name not in (named := encoder_names(settings.encoder)):
            settings = replace(settings, encoder=[*named, pretrained.images.name])
        if pretrained.text:
            pretrained.text.known = {}
        return cls(
            table=table,
            pretrained=pretrained,
            events=added,
            X=X if hasattr(X, "shape") else np.asarray(X, object),
            leaks=leaks,
            encoder=whole.target,
            values=values,
            index=index,
            target=name,
            y=targets,
            classes=whole.target.classes,
            weight=weight,
            plan=plan,
            time=time,
            settings=replace(settings, **plan.clock.settings()),
        )

    @property
    def seed(self) -> int:
        return self.settings.seed()

    @property
    def left_out(self) -> dict[str, int]:
        """How many rows no fold can use, by the first thing that they lack."""
        unlabelled = self.index < 0
        weightless = ~unlabelled & (False if self.weight is None else self.weight == 0)
        timeless = (self.plan.period < 0) & ~unlabelled & ~weightless
        return {
            "no label": int(unlabelled.sum()),
            "no weight": int(weightless.sum()),
            "no time": int(timeless.sum()) - self.plan.immature,
        } | ({"no final label": self.plan.immature} if self.plan.immature else {})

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
    def flagged_class(self) -> int | None:
        """The one that cut-offs are for."""
        return flagged_class(self.classes, self.positive, self.y[self.plan.period >= 0])

    def with_series(self, schema: Schema) -> Self:
        """Named, so that every origin takes the same series."""
        if schema.series is None:
            return self
        return replace(
            self,
            series=schema.series.names,
            settings=replace(self.settings, series=list(schema.series.names)),
        )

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

    def given(self, rows: np.ndarray) -> Any:
        """For the user's own estimators: the rows as they came, and then the columns of any events."""
        X = _safe_indexing(self.X, rows)
        if not self.events.names:
            return X
        table = self.table.take(rows)
        added = {name: table.column(table.names.index(name)).to_pandas().array for name in self.events.names}
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        return pd.concat([X, pd.DataFrame(added, X.index)], axis=1)

    def labels(self, rows: np.ndarray) -> np.ndarray:
        return self.values[self.index[rows]]

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weight is None else self.weight[rows]

    def encode(self, rows: np.ndarray) -> tuple[Schema, Domains]:
        """Column encoders learned from `rows` alone, and those rows encoded by them."""
        y = self.labels(rows) if self.target is None else pd.Series(self.labels(rows), name=self.target)
        settings = replace(self.settings, time_budget=None)  # the baselines get every row
        delay = 0 if self.plan.delay is None else self.plan.delay[rows]
        timing = replace(self.plan.timing, now=float((self.plan.time[rows] + delay).max()))
        return encode(settings, self.rows(rows), y, self.weights(rows), self.pretrained, timing, self.events)
