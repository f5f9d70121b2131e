import numpy as np
import pandas as pd

from driftwise import EvolvingClassifier, load
from driftwise.methods import ERM
from driftwise.methods.auto import stack


def photos(n_rows=500):
    """The label needs both: whether the bar in the photo is upright, and the column."""
    rng = np.random.default_rng(0)
    upright, size = rng.integers(2, size=n_rows), rng.normal(size=n_rows)
    pixels = rng.integers(60, size=(n_rows, 8, 8), dtype=np.uint8)
    for image, up, at in zip(pixels, upright, rng.integers(8, size=n_rows), strict=True):
        (image.T if up else image)[at] = 255
    frame = pd.DataFrame({"week": np.arange(n_rows) * 5 // n_rows, "photo": list(pixels), "size": size})
    return frame, 2 * upright + (size > 0)


def test_auto_makes_one_model_of_both(tmp_path, monkeypatch):
    transport = stack.Transport
    monkeypatch.setattr(stack, "Transport", lambda family: transport(family="none", steps=80))
    frame, y = photos()
    EvolvingClassifier(time="week", image="photo").fit(frame[:400], y[:400]).save(tmp_path / "m.dw")
    assert load(tmp_path / "m.dw").score(frame[400:], y[400:]) > 0.85


def test_a_method_that_reads_images_alone_says_so():
    frame, y = photos(60)
    model = EvolvingClassifier(ERM(steps=1), time="week", image="photo").fit(frame, y)
    assert "beside images" in model.describe()["left_out"]["size"]


def test_photos_are_monitored_explained_and_learned_from():
    frame, y = photos()
    model = EvolvingClassifier("linear", time="week", image="photo").fit(frame[:400], y[:400])
    new = frame[400:]
    assert not model.monitor(new).alerts
    [alert] = model.monitor(new.assign(photo=[image // 4 for image in new["photo"]])).alerts
    assert (alert.column, "brightness" in alert.message) == ("photo", True)
    np.testing.assert_allclose(
        model.explain(new[:3]).sum(axis=1), model.predict_proba(new[:3]).max(axis=1), atol=1e-6
    )
    assert (model.update(new, np.zeros(100, int), label_delay=0).predict(new) == 0).mean() > 0.8
