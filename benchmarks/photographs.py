"""`auto` on two sets of real photographs, against logistic regression on DINOv2's features.

    python benchmarks/photographs.py [congress] [mars_rover]

It reads `photos/` under DRIFTWISE_DATA. CPU time counts from the images to the future's predictions.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
import torch
from printing import markdown
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel

from driftwise import EvolvingClassifier
from driftwise.datasets.encoded_photos import CONGRESS, MARS_ROVER, PhotoSet
from driftwise.tasks.class_metrics import score

SIDE, BATCH = 112, 32


@torch.inference_mode()
def peer_features(images: pd.Series) -> np.ndarray:
    """The class token and the mean patch token."""
    network, found = AutoModel.from_pretrained("facebook/dinov2-small").eval(), []
    for start in range(0, len(images), BATCH):
        batch = np.stack([one.convert("RGB").resize((SIDE, SIDE)) for one in images[start : start + BATCH]])
        scaled = (batch / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        tokens = network(torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2)).last_hidden_state
        found.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1))
    return torch.cat(found).numpy()


def peer(rows: pd.DataFrame, y: np.ndarray, n_past: int, _: PhotoSet) -> np.ndarray:
    """Its penalty is chosen on the newest quarter of the past."""
    x = peer_features(rows["image"])
    x, older = StandardScaler().fit(x[:n_past]).transform(x), 3 * n_past // 4

    def predicted(c: float, end: int, later: slice) -> np.ndarray:
        model, proba = (
            LogisticRegression(C=c, max_iter=300).fit(x[:end], y[:end]),
            np.zeros((len(y), y.max() + 1)),
        )
        proba[:, model.classes_] = model.predict_proba(x)
        return proba[later]

    newest = slice(older, n_past)
    best = min(
        (0.001, 0.01, 0.1, 1.0), key=lambda c: score(y[newest], predicted(c, older, newest))["log_loss"]
    )
    return predicted(best, n_past, slice(n_past, None))


def auto(rows: pd.DataFrame, y: np.ndarray, n_past: int, setup: PhotoSet) -> np.ndarray:
    X, proba = rows[["time", "image"]], np.zeros((len(y) - n_past, y.max() + 1))
    model = EvolvingClassifier(time="time", period=setup.period, horizon=setup.horizon, image="image")
    model.fit(X[:n_past], y[:n_past])
    proba[:, model.classes_] = model.predict_proba(X[n_past:])
    print(*model.describe()["findings"], file=sys.stderr)
    return proba


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    results = {}
    for setup in (one for one in (CONGRESS, MARS_ROVER) if one.name in (sys.argv[1:] or [one.name])):
        rows, own = setup.rows(), dict[str, float]()
        y, n_past = rows["label"].factorize(True)[0], int((rows["time"] < setup.future).sum())
        for method in (auto, peer):
            started, name = time.process_time(), method.__name__
            scores = score(y[n_past:], method(rows, y, n_past, setup))
            own |= {f"{name}, {key}": scores[key] for key in ("log_loss", "accuracy")}
            own[f"{name}, CPU s"] = time.process_time() - started
        ratios = {
            f"{key} ÷ peer's": own[f"auto, {key}"] / own[f"peer, {key}"] for key in ("log_loss", "CPU s")
        }
        results[setup.name] = own | ratios
    print(markdown(pd.DataFrame(results), "", 3))
