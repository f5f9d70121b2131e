import json
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from driftwise import DriftwiseError, EvolvingClassifier, EvolvingRegressor, backtest, load
from driftwise.model import pretrained
from driftwise.nn.photographs import PretrainedImages
from driftwise.nn.pretrained import FrozenNetwork

WEEKLY = {"time": "week", "period": 1, "image": "photo"}


@pytest.fixture(scope="module")
def tiny_dino(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("dino")
    torch.manual_seed(0)
    config = Dinov2Config(
        hidden_size=16, num_hidden_layers=4, num_attention_heads=2, patch_size=28, image_size=112
    )
    Dinov2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def by_default(tiny_dino, monkeypatch):
    monkeypatch.setattr(pretrained, "FOR_PHOTOGRAPHS", tiny_dino)


def photographs(n_rows=240):
    rng = np.random.default_rng(0)
    y, pixels = rng.integers(2, size=n_rows), rng.integers(160, size=(n_rows, 40, 48, 3), dtype=np.uint8)
    pixels[np.arange(n_rows), :, :, y] += 90
    return pd.DataFrame({"week": np.arange(n_rows) * 8 // n_rows, "photo": list(pixels)}), y


def test_photographs_get_an_encoder_unasked_which_travels_in_the_model(by_default, tiny_dino, tmp_path):
    (X, y), state = photographs(), torch.get_rng_state()
    X["size"] = np.random.default_rng(1).normal(size=len(y))
    y = 2 * y + (X["size"] > 0)
    fitted = EvolvingClassifier(**WEEKLY).fit(X[:210], y[:210])
    fitted.save(tmp_path / "m.dw")
    model = load(tmp_path / "m.dw")
    assert model.describe()["encoder"] == tiny_dino and model.score(X[210:], y[210:]) > 0.85
    np.testing.assert_allclose(model.predict_proba(X[215:216]), fitted.predict_proba(X[210:])[5:6], atol=1e-9)
    assert (
        not model.monitor(X[210:]).alerts
        and model.update(X[210:], y[210:]).describe()["updates"]["n_rows"] == 30
    )
    assert torch.equal(state, torch.get_rng_state())


def test_a_number_from_photographs(by_default):
    X, y = photographs()
    price = 10.0 * y + 0.1 * X["week"]
    assert EvolvingRegressor(**WEEKLY, lean=True).fit(X[:210], price[:210]).score(X[210:], price[210:]) > 0.9


def test_small_images_marks_and_methods_of_pixels_get_none(by_default):
    X, y = photographs(40)
    marks = [np.pad(one[:20, :20, 0], 22) for one in X["photo"]]
    for rows, more in (
        (X.assign(photo=[one[:28, :28] for one in X["photo"]]), {}),
        (X.assign(photo=marks), {}),
        (X, {"encoder": "none"}),
        (X, {"method": "erm", "method__steps": 1}),
    ):
        model = EvolvingClassifier("linear", **WEEKLY, lean=True).set_params(**more).fit(rows, y)
        assert model.schema_.image_encoder is None


def test_a_backtest_encodes_each_photograph_once(by_default, tiny_dino, monkeypatch):
    (X, y), counts, features = photographs(), [], PretrainedImages.features
    monkeypatch.setattr(
        PretrainedImages, "features", lambda self, x: counts.append(len(x)) or features(self, x)
    )
    result = backtest(X, y, **WEEKLY, methods="linear", origins=2, keep_models=True)
    assert sum(counts) == len(X) and f"--encoder {tiny_dino}" in result.command
    assert result.models["linear", 6].score(X[210:], y[210:]) == 1


def test_without_the_encoder_the_fit_stops_and_says_how_to_get_it(monkeypatch):
    import transformers

    def offline(*_, **__):
        raise OSError("No network")

    monkeypatch.setattr(transformers.utils, "cached_file", offline)
    with pytest.raises(DriftwiseError, match=r"hf download facebook/dinov2-small.*--encoder none"):
        EvolvingClassifier(**WEEKLY).fit(*photographs(40))
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(DriftwiseError, match=r"pip install '\.\[pretrained\]'"):
        EvolvingClassifier(**WEEKLY).fit(*photographs(40))


def test_a_stored_network_names_no_code_and_no_endless_build(tiny_dino):
    network = FrozenNetwork.fetch(tiny_dino, "cpu")

    def built(**changes):
        return FrozenNetwork(json.dumps(json.loads(network.config) | changes), network.weights).module

    config = built(auto_map={"AutoModel": "evil.Model"}, attn_implementation="someone/kernel").config
    assert not hasattr(config, "auto_map") and "/" not in config._attn_implementation
    for changes in ({"num_hidden_layers": 10**9}, {"hidden_size": 200_000}, {"num_hidden_layers": 5}):
        with pytest.raises(DriftwiseError, match="Cannot build"):
            built(**changes)


BLOCKS = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
VISION = BLOCKS | {"image_size": 32, "patch_size": 8}
TEXT = BLOCKS | {"vocab_size": 9, "bos_token_id": 0, "eos_token_id": 1}
NARROW = {"image_size": 32, "width_coefficient": 0.25, "depth_coefficient": 1.0, "hidden_dim": 320}


def saved(folder, family, settings):
    import transformers

    config = getattr(transformers, f"{family}Config")(**settings)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("family", "settings", "asked", "width"),
    [
        ("CLIP", {"vision_config": VISION, "text_config": TEXT}, {}, 96),
        ("EfficientNet", NARROW, {}, 320),
        ("EfficientNet", NARROW, {"rescale_factor": 1 / 127.5, "rescale_offset": True}, 320),
        ("ViT", VISION, {"do_normalize": False}, 96),
    ],
)
def test_a_network_sees_the_levels_that_its_own_processor_gives(family, settings, asked, width, tmp_path):
    import transformers

    name = f"{family}ImageProcessor"
    processor = (getattr(transformers, f"{name}Pil", None) or getattr(transformers, name))(**asked)
    if family == "CLIP":
        tokenizer = transformers.CLIPTokenizer(vocab={"<|startoftext|>": 0, "<|endoftext|>": 1}, merges=[])
        transformers.CLIPProcessor(image_processor=processor, tokenizer=tokenizer).save_pretrained(tmp_path)
    else:
        processor.save_pretrained(tmp_path)
    X, y = photographs(40)
    model = EvolvingClassifier("linear", **WEEKLY, lean=True, encoder=saved(tmp_path, family, settings))
    encoder, image = model.fit(X, y).schema_.image_encoder, X["photo"][0]
    expected = processor(image, do_resize=False, do_center_crop=False)["pixel_values"][0]
    found = (image / 255 - encoder.mean) / encoder.deviation
    np.testing.assert_allclose(found.transpose(2, 0, 1), expected, atol=1e-5)
    assert encoder.width == width


@pytest.mark.parametrize(
    ("family", "cause"), [("ViTMAE", "vit_mae, gives two answers"), ("VideoMAE", "videomae, has a layout")]
)
def test_an_encoder_that_varies_or_is_of_another_layout_is_refused_by_name(family, cause, tmp_path):
    with pytest.raises(DriftwiseError, match=cause):
        PretrainedImages.fetch(saved(tmp_path, family, VISION))
