import pickle

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor, FitSettings, backtest, load
from driftwise.data.tokens import Tokens, split_words
from driftwise.errors import DriftwiseError
from driftwise.features.cells.text import Vocabulary
from driftwise.model.fitting import encode

FILLER = [
    f"{first}{second}" for first in ("ba", "ko", "mi", "tu", "ze") for second in ("lan", "rop", "dex", "wig")
]
TELLING = np.array([["broken", "crashes", "failing"], ["thanks", "lovely", "perfect"]])


def notes(n_rows=900, seed=0):
    rng = np.random.default_rng(seed)
    y, month = rng.integers(2, size=n_rows), np.arange(n_rows) * 9 // n_rows
    fashion = np.where(rng.random(n_rows) < month / 8, "tablet", "pager")
    words = np.column_stack(
        [rng.choice(FILLER, (n_rows, 4)), TELLING[y, rng.integers(3, size=n_rows)], fashion]
    )
    return pd.DataFrame({"month": month, "note": [" ".join(row) for row in words]}), y


@pytest.fixture(scope="module")
def model():
    return EvolvingClassifier(time="month", period=1).fit(*notes())


def test_a_text_and_a_date_are_enough(model, tmp_path):
    frame, y = notes(200, seed=1)
    model.save(tmp_path / "m.dw")
    assert load(tmp_path / "m.dw").score(frame, y) == 1
    assert list(model.describe()["text_columns"]) == ["note"]


def test_new_words_do_no_harm_and_new_spellings_are_understood(model):
    texts = ["crashes", "CRASHES qqqq xyzzy 日本語", "it crashed", "loveliest", "", None]
    broken = model.predict_proba(pd.DataFrame({"month": 9, "note": texts}))[:, 0]
    assert broken[1] == pytest.approx(broken[0], abs=1e-6)
    assert broken[2] > 0.8 > 0.2 > broken[3]
    assert broken[4] == broken[5] == pytest.approx(0.5, abs=0.25)


def test_a_class_that_appears_in_the_newest_period_is_learned():
    frame, y = notes()
    late = (frame["month"] == 8) & (np.arange(len(y)) % 3 == 0)
    frame.loc[late, "note"] += " invoice overdue"
    fitted = EvolvingClassifier(time="month", period=1).fit(frame, np.where(late, 2, y))
    assert fitted.predict(pd.DataFrame({"month": 9, "note": ["invoice overdue", "broken"]})).tolist() == [
        2,
        0,
    ]


def test_text_and_a_table_make_one_model_of_a_number(monkeypatch):
    monkeypatch.setattr(
        "driftwise.methods.auto.fitting._CandidateSearch._table_candidates", lambda *_: []
    )  # for speed
    frame, y = notes(1200)
    frame["size"] = np.random.default_rng(2).uniform(1, 3, len(y))
    price = np.where(y, 10, -10) * frame["size"] + frame["month"]
    past = frame["month"] < 8
    fitted = EvolvingRegressor(time="month", period=1).fit(frame[past], price[past])
    assert fitted.score(frame[~past], price[~past]) > 0.97  # either alone, or their sum, stays below 0.94


def test_tf_idf_worked_out_on_paper():
    tokens = Tokens.of(["red fox", "red hen", "old fox fox"])
    vocabulary = Vocabulary.fit(tokens, np.ones(3), 1)
    assert len(vocabulary.terms) == 3  # red, fox, and red at the start
    terms = vocabulary.words("", tokens).tokens[:, :3].toarray()
    assert sorted(terms[0]) == pytest.approx([3**-0.5] * 3)
    assert sorted(terms[2]) == pytest.approx([0, 0, 1])


def test_words_of_any_script():
    assert split_words("Ｃafé-STRAßE 東京 हिन्दी") == ["café", "-", "strasse", "東", "京", "हिन्दी"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"AB-{number}-X" for number in range(900)], None),
        (
            [f"{FILLER[number % 20]} {FILLER[number // 20 % 20]} {number % 7}" for number in range(900)],
            "text",
        ),
        (
            [
                "".join(chr(0x4E00 + (number * step) % 300) for step in range(1, 13)) + str(number)
                for number in range(900)
            ],
            "text",
        ),
        (["it came on time today", "it came late as usual"] * 450, None),
    ],
)
def test_what_is_taken_for_text(cells, kind):
    frame, y = notes()
    schema, _ = encode(FitSettings(time="month"), frame.assign(other=cells), y)
    assert {rule.name: rule.kind for rule in schema.derived}.get("other") == kind


def test_the_user_overrules_the_guess():
    frame, y = notes()
    frame["short"] = ["on time", "late"] * 450
    schema, _ = encode(FitSettings(time="month", text="short", categorical="note"), frame, y)
    assert [rule.name for rule in schema.texts] == ["short"]


def test_the_report_names_the_words_that_rose_and_fell(tmp_path):
    result = backtest(*notes(), time="month", methods=[], origins=1)
    assert result.diagnosis.words["word"].tolist() == ["tablet", "pager"]
    assert "Words that rose: tablet. Words that fell: pager." in result.diagnosis.text
    result.to_html(tmp_path / "report.html")
    assert "<bdi>tablet</bdi>" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def tiny_bert(tmp_path):
    """A random network in the layout of MiniLM's folder."""
    from transformers import BertConfig, BertModel, BertTokenizer

    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *FILLER,
        *map(str, TELLING.ravel()),
        "tablet",
        "pager",
    ]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(words), initializer_range=0.5, **sizes)).save_pretrained(tmp_path)
    BertTokenizer({word: code for code, word in enumerate(words)}).save_pretrained(tmp_path)
    return tmp_path


def test_a_sentence_encoder_travels_in_the_model_file(tiny_bert):
    frame, y = notes(300)
    fitted = EvolvingClassifier("linear", time="month", encoder=tiny_bert).fit(frame, y)
    assert sum(column.role == "feature" for column in fitted.schema_.columns) == 16
    fitted.save(tiny_bert / "m.dw")
    (tiny_bert / "model.safetensors").unlink()
    frame.loc[::7, "note"] = ["", "thanks " * 500, "broken"] * 14 + ["x"]
    rows = load(tiny_bert / "m.dw").schema_.rows(frame[::-7])
    np.testing.assert_array_equal(rows.x, fitted.schema_.rows(frame).x[::-7])


def test_a_sentence_encoder_needs_text_and_a_sound_folder(tiny_bert):
    frame, y = notes(300)
    with pytest.raises(DriftwiseError, match="no column holds any"):
        EvolvingClassifier(time="month", encoder=tiny_bert).fit(frame.assign(note=y[::-1]), y)
    (tiny_bert / "config.json").write_text("{}")
    with pytest.raises(DriftwiseError, match="Cannot read the encoder"):
        EvolvingClassifier(time="month", encoder=tiny_bert).fit(frame, y)


def test_minilm_knows_what_sentences_mean():
    from driftwise.model.pretrained import fetch_encoders

    try:
        encoder = fetch_encoders("minilm", "cpu").text
    except DriftwiseError as error:
        if "Cannot get" not in str(error):
            raise
        pytest.skip("Hugging Face cannot be reached")
    features = encoder.features(
        ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    )
    # The similarities that the sentence-transformers library gives.
    assert (features @ features.T)[[0, 0, 1], [1, 2, 2]] == pytest.approx([0.666, 0.1046, 0.1411], abs=2e-3)


def test_a_sentence_encoder_is_pooled_as_its_folder_asks_and_may_be_in_bfloat16(tiny_bert):
    import safetensors.torch

    from driftwise.nn.sentences import PretrainedSentences

    texts, path = ["late and broken", "fine thanks"], tiny_bert / "model.safetensors"
    mean = PretrainedSentences.fetch(str(tiny_bert)).features(texts)
    weights = {name: tensor.bfloat16() for name, tensor in safetensors.torch.load_file(path).items()}
    safetensors.torch.save_file(weights, path)
    np.testing.assert_allclose(PretrainedSentences.fetch(str(tiny_bert)).features(texts), mean, atol=0.05)
    (tiny_bert / "1_Pooling").mkdir()
    (tiny_bert / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    frame, y = notes(300)
    EvolvingClassifier("linear", time="month", encoder=tiny_bert).fit(frame, y).save(tiny_bert / "m.dw")
    stored = pickle.loads(pickle.dumps(load(tiny_bert / "m.dw").schema_.sentences))
    assert stored.pooling == "cls" and abs(stored.features(texts) - mean).max() > 0.05
