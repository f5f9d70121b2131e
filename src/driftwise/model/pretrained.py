"""The pretrained encoders of a fit: those that `encoder` names, and the one that photographs get unasked."""

import os
from collections.abc import Sequence

from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.fit_schema import Pretrained
from driftwise.features.image_column import ImageColumn, Sample

EncoderNames = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None

FOR_PHOTOGRAPHS, NONE = "facebook/dinov2-small", "none"
_SHORT_NAMES = {"minilm": "sentence-transformers/all-MiniLM-L6-v2"}
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt")


def encoder_names(encoder: EncoderNames) -> list[str]:
    several = [] if encoder is None else [encoder] if isinstance(encoder, str | os.PathLike) else encoder
    return [os.fspath(one) for one in several]


def names_chronos(encoder: EncoderNames) -> bool:
    return any(name.lower().removeprefix("amazon/") == "chronos-2" for name in encoder_names(encoder))


def fetch_encoders(
    encoder: EncoderNames,
    device: str,
    table: Table | None = None,
    image: int | None = None,
    unasked: bool = False,
) -> Pretrained:
    """`image` is the place of the images in `table`. If `unasked`, photographs get an encoder by default."""
    names = [
        _SHORT_NAMES.get(name.lower(), name) for name in encoder_names(encoder) if not names_chronos(name)
    ]
    of_text = [name for name in names if name != NONE and _reads_text(name)]
    of_images = [name for name in names if name not in (*of_text, NONE)]
    if max(len(of_text), len(of_images)) > 1:
        raise DriftwiseError("Give --encoder at most once for images, and once for text.")
    if of_images and image is None:
        raise DriftwiseError(
            "This --encoder turns images into features. Name their column with --image, or give minilm for "
            "text."
        )
    found = Pretrained()
    if table is not None and image is not None and (of_images or (unasked and NONE not in names)):
        sample = Sample.of(table, image)
        if of_images or sample.of_photographs:
            found = _for_images(next(iter(of_images), None), device, sample)
    for name in of_text:
        from driftwise.nn.sentences import PretrainedSentences

        found = found._replace(text=PretrainedSentences.fetch(name, device))
    return found


def _for_images(name: str | None, device: str, sample: Sample) -> Pretrained:
    from driftwise.nn.photographs import PretrainedImages

    try:
        encoder = PretrainedImages.fetch(name or FOR_PHOTOGRAPHS, device, sample.small)
    except DriftwiseError as error:
        if name:
            raise
        raise DriftwiseError(
            f"These are photographs, which are read by {FOR_PHOTOGRAPHS}. {error.message} With --encoder "
            "none, a far weaker model is learned from the pixels alone."
        ) from error
    return Pretrained(encoder, image_column=ImageColumn.of(sample, encoder))


def _reads_text(name: str) -> bool:
    """A model for text has a tokenizer, and no part for images."""
    from driftwise.nn.photographs import preparation_of
    from driftwise.nn.pretrained import file_of, settings_in

    return any(file_of(name, one) for one in _TOKENIZER_FILES) and not (
        preparation_of(name) or "vision_config" in settings_in(name, "config.json")
    )
