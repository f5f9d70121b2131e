"""An image column, of paths or arrays, decoded once to one size."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from PIL import Image, ImageOps

from driftwise.data.capacity import MOST_PIXELS
from driftwise.data.images import Images
from driftwise.data.notices import tallied, warn_about_rows
from driftwise.data.table import Table, is_null
from driftwise.errors import DriftwiseError, require
from driftwise.progress import track

LONGEST_SIDE = 96
_IMAGES_SAMPLED, _SIDE_SAMPLED = 200, 128
_SMALLEST_PHOTOGRAPH, _SMALL_PHOTOGRAPH = 32, 128
_MOST_BYTES_IN_MEMORY = 128 << 20
_IMAGES_IN_A_BATCH = 16
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
# Cameras and scanners fill 10, 12 or 14 of a file's 16 bits.
_WHITES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16, 24, 32)))
INTERPOLATIONS = ("bilinear", "bicubic", "lanczos", "nearest")


class ImageEncoder(Protocol):
    """Turns colour images, `side` pixels each way, into `width` features each.

    `crop` and `interpolation` say how its training images were prepared, as in `ImageColumn`.
    """

    @property
    def name(self) -> str: ...

    @property
    def side(self) -> int: ...

    @property
    def width(self) -> int: ...

    @property
    def crop(self) -> float | None: ...

    @property
    def interpolation(self) -> str: ...

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """float32 (image, feature) from uint8 (image, 3, side, side)."""


@dataclass(frozen=True)
class EncodedImage:
    """A cell that stands for an image whose features are known already."""

    features: np.ndarray


@dataclass(frozen=True)
class Sample:
    """What some of a column's images are like.

    Attributes:
        column: one that reads their levels.
        size: the median width and height.
        background: the median share of an image's pixels that have its commonest level.
    """

    column: "ImageColumn"
    size: np.ndarray
    coloured: bool
    background: float

    @classmethod
    def of(cls, table: Table, at: int) -> Self:
        cells = table.objects(at)
        present = np.flatnonzero([not is_null(cell) for cell in cells])
        if not len(present):
            raise DriftwiseError(f"The column {table.names[at]!r} names no image. Check --image.")
        sample = np.unique(present[np.linspace(0, len(present) - 1, _IMAGES_SAMPLED).astype(int)])
        white = _white_for(max(_brightest_of_array(cells[row]) for row in sample))
        column = ImageColumn(table.names[at], 3, 1, 1, white)
        sizes, plain, coloured, brightest = [], [], False, defaultdict[str, float](float)
        for row in sample:
            with _naming(cells[row], table, row):
                image = column._open(cells[row], _SIDE_SAMPLED)
                if depth := _depth(image):
                    brightest[depth] = max(brightest[depth], _brightest(image))
                levels = np.atleast_3d(np.asarray(image if depth else _in_8_bits(image)))
            coloured = coloured or bool(np.ptp(levels, axis=2).any())
            plain.append(np.histogram(np.nan_to_num(levels[..., 0]), 16)[0].max() / levels[..., 0].size)
            sizes.append(image.size)
        column = replace(
            column, deep_whites={depth: _white_for(top) for depth, top in brightest.items() if top}
        )
        return cls(column, np.median(sizes, axis=0), coloured, float(np.median(plain)))

    @property
    def small(self) -> bool:
        return bool(self.size.max() <= _SMALL_PHOTOGRAPH)

    @property
    def of_photographs(self) -> bool:
        """Not tiny images, nor small grey marks on a plain ground, such as digits."""
        marks = not self.coloured and self.background > 0.5 and self.size.max() <= LONGEST_SIDE
        return bool(self.size.min() >= _SMALLEST_PHOTOGRAPH and not marks)


@dataclass(frozen=True)
class ImageColumn:
    """The shape to which every image is brought, and how.

    Attributes:
        white: the value of white in arrays of numbers.
        deep_whites: the same by Pillow's mode, for images of more than 8 bits. In a mode that is not
            here, each image shows its own.
        turns_objects: whether Pillow objects are turned by their EXIF tag, as files always are.
        crop: the share of the shorter side that is kept, around the centre. None squashes the whole image.
    """

    name: str
    channels: int
    height: int
    width: int
    white: float = 1.0
    deep_whites: dict[str, float] = field(default_factory=dict)
    turns_objects: bool = True
    crop: float | None = None
    interpolation: str = "bilinear"

    def __post_init__(self) -> None:
        sound = (
            self.channels in (1, 3)
            and 0 < min(self.height, self.width) <= max(self.height, self.width) <= 1024
        )
        require(sound and min([self.white, *self.deep_whites.values()]) >= 1, "the size of the images")
        require(self.interpolation in INTERPOLATIONS and 0 < (self.crop or 1) <= 1, "the images' preparation")

    @classmethod
    def of(cls, sample: Sample, encoder: ImageEncoder | None = None) -> "ImageColumn":
        """As the encoder asks. Without one, the median size, shrunk to `LONGEST_SIDE`; grey if all are."""
        if encoder:
            side = encoder.side
            return replace(
                sample.column, height=side, width=side, crop=encoder.crop, interpolation=encoder.interpolation
            )
        size = sample.size * min(1, LONGEST_SIDE / sample.size.max())
        width, height = np.maximum(1, size).round().astype(int).tolist()
        return replace(sample.column, channels=3 if sample.coloured else 1, height=height, width=width)

    def describe(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "channels", "height", "width", "white")}

    @tallied()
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

    @tallied()
    def features(self, table: Table, at: int, encoder: ImageEncoder) -> np.ndarray:
        """An image that several rows name is encoded once."""
        cells, places = list(table.objects(at)), dict[Any, int]()
        first = [
            places.setdefault(cell if isinstance(cell, str | os.PathLike) else id(cell), row)
            for row, cell in enumerate(cells)
        ]
        found = np.empty((len(cells), encoder.width), np.float32)
        new = []
        for row in places.values():
            if isinstance(cells[row], EncodedImage):
                found[row] = cells[row].features
            else:
                new.append(row)
        for start in track(range(0, len(new), _IMAGES_IN_A_BATCH), "Encoding batches of images"):
            rows = new[start : start + _IMAGES_IN_A_BATCH]
            found[rows] = encoder.features(np.stack([self._pixels(cells[row], table, row) for row in rows]))
        return found if len(places) == len(cells) else found[first]

    def _batches(self, table: Table, at: int) -> Iterator[np.ndarray]:
        cells = table.objects(at)
        for start in track(range(0, len(cells), _IMAGES_IN_A_BATCH), "Reading batches of images"):
            rows = range(start, min(start + _IMAGES_IN_A_BATCH, len(cells)))
            yield np.stack([self._pixels(cells[row], table, row) for row in rows])

    def _pixels(self, cell: Any, table: Table, row: int) -> np.ndarray:
        size, method = (self.width, self.height), Image.Resampling[self.interpolation.upper()]
        with _naming(cell, table, row):
            image = self._open(cell, max(size))
        white = 255.0
        if depth := _depth(image):
            brightest = _brightest(image)
            white = self.deep_whites.get(depth) or _white_for(brightest)
            if brightest > 2 * white:
                message = (
                    f"In column {self.name!r}, white is {white:g}, and brighter levels are lost in {{rows}}"
                )
                warn_about_rows(message, 1, f"row {table.row_number(row)}")
        with _naming(cell, table, row):
            image = _in_8_bits(image, white).convert("L" if self.channels == 1 else "RGB")
            if self.crop:
                image = ImageOps.fit(image, size, method, bleed=(1 - self.crop) / 2)
            return np.atleast_3d(np.asarray(image.resize(size, method))).transpose(2, 0, 1)

    def _open(self, cell: Any, side: int | None) -> Image.Image:
        """An upright image. A JPEG is decoded no larger than `side` calls for."""
        if is_null(cell):
            raise ValueError("the cell is empty")
        if isinstance(cell, Image.Image):
            cell.load()
            return ImageOps.exif_transpose(cell) if self.turns_objects else cell
        if not isinstance(cell, str | os.PathLike):
            return _from_array(np.asarray(cell), self.white)
        with Image.open(cell, formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(
                    f"it has {image.width} by {image.height} pixels, and the limit is {MOST_PIXELS:,}"
                )
            if side:
                image.draft(None, (2 * side, 2 * side))
            return ImageOps.exif_transpose(image)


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


def _depth(image: Image.Image) -> str | None:
    """The mode of an image of more than 8 bits, whatever its byte order."""
    return image.mode[:4] if image.mode.startswith(("I", "F")) else None


def _in_8_bits(image: Image.Image, white: float = 255.0) -> Image.Image:
    """In mode L or RGB."""
    if _depth(image):  # Pillow's own conversion clips at 255
        levels = np.asarray(image, np.float32) * (255 / white)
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


def _brightest(pixels: Image.Image | np.ndarray) -> float:
    levels = np.asarray(pixels)
    return float(levels[np.isfinite(levels)].max(initial=0))


def _brightest_of_array(cell: Any) -> float:
    if is_null(cell) or isinstance(cell, str | os.PathLike | Image.Image):
        return 0.0
    pixels = np.asarray(cell)
    return _brightest(pixels) if pixels.dtype.kind in "iuf" else 0.0


def _white_for(brightest: float) -> float:
    """The least usual white that holds this level, with room for an overshoot of 1."""
    return float(next((white for white in _WHITES if brightest <= white + 1), brightest))
