"""`auto` against default LightGBM on the test sets of Drift-Resilient TabPFN (Helli et al., 2024).

It reads `few_domains/` under DRIFTWISE_DATA. Each figure is the mean of a set's three splits.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from peers import Past, as_categories, default_peer
from table_files import table_path, table_setups

from driftwise import EvolvingClassifier
from driftwise.tasks.class_metrics import score

FOLDER, SPLITS = "few_domains", ["split1", "split2", "split3"]


def splits_of(name: str) -> Iterator[tuple[Past, Past]]:
    """The training rows and the later ones of each split. `domain` is among their columns."""
    frame = pd.read_csv(table_path(name, FOLDER))
    x = as_categories(frame.drop(columns=["label", *SPLITS]))
    x = x.astype(dict.fromkeys(table_setups(FOLDER)[name]["categorical"], "category"))
    y, domain = pd.factorize(frame["label"], sort=True)[0], frame["domain"].to_numpy()
    for split in SPLITS:
        past, later = (
            Past(x[rows], y[rows], domain[rows], 1)
            for rows in (frame[split] == "train", frame[split] == "ood")
        )
        yield replace(past, horizon=int(later.period.max() - past.period.max())), later


def results(names: list[str] | None = None, seed: int = 0) -> pd.DataFrame:
    found = []
    for name in names or table_setups(FOLDER):
        for past, later in splits_of(name):
            auto = EvolvingClassifier(
                time="domain", period=1, horizon=past.horizon, random_state=seed, lean=True
            )
            row = {"set": name}
            for label, model in (("LightGBM", default_peer(past, seed)), ("auto", auto.fit(past.x, past.y))):
                proba = np.zeros((len(later.y), max(past.y.max(), later.y.max()) + 1))
                proba[:, model.classes_] = model.predict_proba(later.x)
                scores = score(later.y, proba)
                row |= {f"{label}, accuracy": scores["accuracy"], f"{label}, AUC": scores["roc_auc"]}  # type: ignore[dict-item]
            found.append(row)
    means = pd.DataFrame(found).groupby("set", sort=False).mean()
    return pd.concat([means, means.mean().to_frame("mean").T])
