"""The pretrained encoders that `encoder` names: one for images, one for text, or both."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from driftwise.errors import DriftwiseError
from driftwise.features.schema import Pretrained

EncoderNames = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None

_SHORT_NAMES = {"minilm": "sentence-transformers/all-MiniLM-L6-v2"}


def encoder_names(encoder: EncoderNames) -> list[str]:
    several = [] if encoder is None else [encoder] if isinstance(encoder, str | os.PathLike) else encoder
    return [os.fspath(one) for one in several]


def reads_text(name: str) -> bool:
    """A model for text has a tokenizer. One that is named is downloaded to see."""
    return name.lower() in _SHORT_NAMES or (_located(name) / "tokenizer.json").is_file()


@cache
def _downloaded(name: str) -> Path:
    from driftwise.nn import pretrained, sentences

    return pretrained.download(name, [*sentences.FILES[1:], sentences.POOLING_FILE]).parent


def _located(name: str) -> Path:
    return (
        Path(name)
        if os.path.exists(name) or name.endswith(".safetensors")
        else _downloaded(_SHORT_NAMES.get(name.lower(), name))
    )


def fetch_encoders(encoder: EncoderNames, device: str) -> Pretrained:
    """From files and folders, or by name from Hugging Face."""
    names = encoder_names(encoder)
    if not names:
        return Pretrained()
    from driftwise.nn import pretrained, sentences

    of_text = [name for name in names if reads_text(name)]
    of_images = [name for name in names if name not in of_text]
    if max(len(of_text), len(of_images)) > 1:
        raise DriftwiseError("Give --encoder at most once for images, and once for text.")
    found = Pretrained(images=pretrained.PretrainedEncoder.fetch(of_images[0], device) if of_images else None)
    for name in of_text:
        found = found._replace(text=sentences.PretrainedSentences.read(_located(name), device))
    return found
