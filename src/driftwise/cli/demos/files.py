"""What each part of the demo writes."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from driftwise.cli.predict import predict
from driftwise.errors import DriftwiseError
from driftwise.estimators.base import EvolvingEstimator
from driftwise.evaluation import BacktestResult
from driftwise.io.atomic import atomic_write

_NAMES = ("past.csv", "future.csv", "model.dw", "predictions.csv", "report.html")


class DemoFiles(NamedTuple):
    past: Path
    future: Path
    model: Path
    predictions: Path
    report: Path

    @classmethod
    def named(cls, folder: Path, prefix: str = "") -> Self:
        return cls(*(folder / f"{prefix}{name}" for name in _NAMES))

    def refuse_foreign(self, columns: list[str]) -> None:
        """An earlier demo's files, whose table has these columns, may be replaced, and nobody else's."""
        if self.past.is_file():
            with self.past.open("rb") as file:
                if file.readline(100).rstrip() == ",".join(columns).encode():
                    return
        for path in filter(Path.exists, self):
            raise DriftwiseError(
                f"{path} exists, and is not from an earlier demo. Choose another folder with --out."
            )

    def write_data(self, past: pd.DataFrame, future: pd.DataFrame) -> None:
        for frame, path in ((past, self.past), (future, self.future)):
            with atomic_write(path) as file:
                frame.to_csv(file, index=False)

    def write_results(self, result: BacktestResult, models: Mapping[str, EvolvingEstimator]) -> None:
        """The report, and the model that it recommends with its predictions; and say how to repeat that."""
        assert result.recipe is not None
        fit = replace(result.recipe, data=str(self.past))
        replace(result, recipe=fit).to_html(self.report)
        models[fit.method.name].save(self.model)
        predict(self.model, self.future, out=self.predictions)
        print(f"\nWrote {', '.join(path.name for path in self)} in {self.past.parent}.")
        print(f"Open {self.report} in a browser, or do it yourself:\n  {fit.command}")
        print(f"  driftwise predict model.dw {shlex.quote(str(self.future))}")
