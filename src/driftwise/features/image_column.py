"""An image column, of paths or arrays, decoded once to one size."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from PIL import Image, ImageOps

from driftwise.data.capacity import MOST_PIXELS
from driftwise.data.images import Images
from driftwise.data.table import Table, is_null
from driftwise.errors import DriftwiseError, require
from driftwise.progress import track

LONGEST_SIDE = 96
_IMAGES_SAMPLED = 200
_MOST_BYTES_IN_MEMORY = 128 << 20
_IMAGES_IN_A_BATCH = 16
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


class ImageEncoder(Protocol):
    """Turns colour images, `side` pixels each way, into `width` features each."""

    side: int
    width: int

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """float32 (image, feature) from uint8 (image, 3, side, side)."""


@dataclass(frozen=True)
class ImageRule:
    """The shape to which every image is brought. `white` is the value of white in arrays of numbers."""

    name: str
    channels: int
    height: int
    width: int
    white: float = 1.0

    def __post_init__(self) -> None:
        sound = (
            self.channels in (1, 3)
            and 0 < min(self.height, self.width) <= max(self.height, self.width) <= 256
        )
        require(sound and self.white >= 1, "the size of the images")

    @classmethod
    def fit(cls, table: Table, at: int, encoder: ImageEncoder | None) -> Self:
        """The median size of a sample, shrunk to `LONGEST_SIDE`; grey if the whole sample is."""
        cells = table.objects(at)
        sample = np.unique(np.linspace(0, len(cells) - 1, _IMAGES_SAMPLED).astype(int))
        white = _white_of([cells[row] for row in sample])
        if encoder:
            return cls(table.names[at], 3, encoder.side, encoder.side, white)
        sizes, coloured = [], False
        for row in sample:
            with _naming(cells[row], table, row):
                image = _open(cells[row], white)
            sizes.append(image.size)
            coloured = coloured or (image.mode == "RGB" and bool(np.ptp(np.asarray(image), axis=2).any()))
        size = np.median(sizes, axis=0)
        width, height = np.maximum(1, size * min(1, LONGEST_SIDE / size.max())).round().astype(int).tolist()
        return cls(table.names[at], 3 if coloured else 1, height, width, white)

    def images(self, table: Table, at: int) -> Images:
        """All the images. A large set is kept in a temporary file, which goes when they do."""
        shape = (len(table), self.channels, self.height, self.width)
        if np.prod(shape) <= _MOST_BYTES_IN_MEMORY:
            return Images.of(np.concatenate([np.empty((0, *shape[1:]), np.uint8), *self._batches(table, at)]))
        try:
            with tempfile.TemporaryFile() as file:
                for batch in self._batches(table, at):
                    file.write(batch.tobytes())
                file.flush()
                return Images.of(np.memmap(file, np.uint8, "r", shape=shape))
        except OSError as error:
            raise DriftwiseError(
                f"Cannot keep the decoded images in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space, or set TMPDIR to another folder."
            ) from error

    def features(self, table: Table, at: int, encoder: ImageEncoder) -> np.ndarray:
        empty = np.empty((0, encoder.width), np.float32)
        return np.concatenate([empty, *map(encoder.features, self._batches(table, at))])

    def _batches(self, table: Table, at: int) -> Iterator[np.ndarray]:
        cells = table.objects(at)
        for start in track(range(0, len(cells), _IMAGES_IN_A_BATCH), "Reading batches of images"):
            rows = range(start, min(start + _IMAGES_IN_A_BATCH, len(cells)))
            yield np.stack([self._pixels(cells[row], table, row) for row in rows])

    def _pixels(self, cell: Any, table: Table, row: int) -> np.ndarray:
        size = (self.width, self.height)
        with _naming(cell, table, row):
            image = _open(cell, self.white, max(size)).convert("L" if self.channels == 1 else "RGB")
            return np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BILINEAR))).transpose(2, 0, 1)


@contextmanager
def _naming(cell: Any, table: Table, row: int) -> Iterator[None]:
    """Say which image it was that could not be read."""
    try:
        yield
    except Exception as error:  # Pillow's decoders raise errors of many kinds
        name = f"{os.fspath(cell)!r} " if isinstance(cell, str | os.PathLike) else ""
        reason = getattr(error, "strerror", None) or error
        if isinstance(error, Image.UnidentifiedImageError):
            reason = f"it is damaged, or not one of {', '.join(_FORMATS)}"
        raise DriftwiseError(
            f"Cannot read the image {name}in row {table.row_number(row)}: {reason}. Replace or remove it."
        ) from error


def _open(cell: Any, white: float, side: int | None = None) -> Image.Image:
    """An upright image in mode L or RGB. A JPEG is decoded no larger than `side` calls for."""
    if is_null(cell):
        raise ValueError("the cell is empty")
    if isinstance(cell, Image.Image):
        return _flatten(cell)
    if not isinstance(cell, str | os.PathLike):
        return _flatten(_from_array(np.asarray(cell), white))
    with warnings.catch_warnings(action="ignore"), Image.open(cell, formats=_FORMATS) as image:
        if image.width * image.height > MOST_PIXELS:
            raise ValueError(
                f"it has {image.width} by {image.height} pixels, and the limit is {MOST_PIXELS:,}"
            )
        if side:
            image.draft(None, (2 * side, 2 * side))
        return _flatten(ImageOps.exif_transpose(image))


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips at 255
        levels = np.asarray(image, np.float32) * (255 if image.mode == "F" else 1 / 257)
        return Image.fromarray(np.nan_to_num(levels).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(
            "RGB"
        )
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _from_array(pixels: np.ndarray, white: float) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[:, :, 0]
    if pixels.ndim not in (2, 3) or pixels.size == 0 or (pixels.ndim == 3 and pixels.shape[2] > 4):
        raise ValueError(f"an array of shape {pixels.shape} is not (height, width) with up to 4 channels")
    if pixels.dtype != np.uint8:
        levels = np.nan_to_num(pixels.astype(np.float32)) / (1 if pixels.dtype == bool else white)
        if levels.min() < -0.5 or levels.max() > 2:
            raise ValueError(
                f"its values run from {pixels.min():g} to {pixels.max():g}, not from 0 to {white:g}"
            )
        pixels = (levels.clip(0, 1) * 255).round().astype(np.uint8)
    return Image.fromarray(np.ascontiguousarray(pixels))


def _white_of(cells: list[Any]) -> float:
    brightest = 0.0
    for cell in cells:
        if not (is_null(cell) or isinstance(cell, str | os.PathLike | Image.Image)):
            pixels = np.asarray(cell)
            if pixels.dtype.kind in "iuf" and pixels.size:
                brightest = max(brightest, float(np.nan_to_num(pixels).max()))
    return 1.0 if brightest <= 2 else 255.0 if brightest <= 256 else 65_535.0
