"""The benchmarks of photographs. A file is decoded when a batch first needs it."""

import hashlib
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.io import loadmat

from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.data.table import Table
from driftwise.datasets.benchmark import equal_domains
from driftwise.datasets.files import MissingDataError, data_path, download, reading, require, unpack
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.image_column import ImageColumn
from driftwise.progress import show_progress

PORTRAITS_ARCHIVE = "faces_aligned_small_mirrored_co_aligned_cropped_cleaned.tar.gz"
PORTRAITS_URL = f"https://www.dropbox.com/s/ubjjoo0b2wz4vgz/{PORTRAITS_ARCHIVE}?dl=1"
PORTRAITS_CHECKSUM = "ab853c17ca6630c191457ff1fb16c1a4"
CALTRAN_LABELS = "caltran_dataset_labels.mat"
FMOW_METADATA = "fmow_v1.1/rgb_metadata.csv"
FMOW_IMAGES = "fmow_v1.1/images"

_SIDE = 84
_MOST_BYTES_KEPT = 512 << 20
_MOST_BYTES_OF_PORTRAITS = 4 << 30
_CALTRAN_START = pd.Timestamp("2013-03-04 16:00")


class PhotoFiles:
    """Image files that read like a uint8 array. The first half a gigabyte decoded is kept."""

    def __init__(self, paths: Sequence[Path], channels: int) -> None:
        self.paths = [path.absolute() for path in paths]
        self.shape = (len(paths), channels, _SIDE, _SIDE)
        self._rule = ImageColumn("path", channels, _SIDE, _SIDE)
        self._kept: dict[int, np.ndarray] = {}

    def __getitem__(self, index: Any) -> np.ndarray:
        rows = np.arange(len(self.paths))[index]
        return np.array([self._pixels(row) for row in rows.tolist()], np.uint8).reshape(-1, *self.shape[1:])

    def digest(self) -> bytes:
        """A hash of the files' contents, made without decoding them."""
        digest = hashlib.sha256()
        for path in self.paths:
            with reading(path):
                digest.update(path.read_bytes())
        return digest.digest()

    def _pixels(self, row: int) -> np.ndarray:
        if row in self._kept:
            return self._kept[row]
        try:
            with show_progress(False):
                table = Table.of(pd.DataFrame({"path": [str(self.paths[row])]}))
                pixels = self._rule.images(table, 0).source[0]
        except DriftwiseError as error:
            raise DriftwiseError(f"Cannot read the image {self.paths[row]}. Fetch it again.") from error
        if len(self._kept) * pixels.nbytes < _MOST_BYTES_KEPT:
            self._kept[row] = pixels
        return pixels


def portraits(n_domains: int) -> Domains:
    """Yearbook photographs of women and men, from the years that have both, as many years to each domain."""
    folder = data_path("portraits")
    if not folder.exists():
        _fetch_portraits(folder)
    paths = [path for path in _find(folder, r"\d{4}.*\.png") if path.parent.name in ("F", "M")]
    year = np.array([int(path.name[:4]) for path in paths], int)
    male = np.array([path.parent.name == "M" for path in paths], bool)
    years = np.intersect1d(year[male], year[~male])
    if len(years) == 0:
        raise MissingDataError(
            f"{folder} needs folders F and M of PNG files whose names start with the year. "
            f"Delete it to have them downloaded, or unpack {PORTRAITS_ARCHIVE} there."
        )
    domain = np.where(np.isin(year, years), np.searchsorted(years, year) * n_domains // len(years), -1)
    return _photo_domains(paths, 1, male, domain, ("F", "M"))


def caltran() -> Domains:
    """Frames from a traffic camera, eight hours to a domain, labelled by whether a car is in view."""
    folder = require("caltran", "CalTran's frames, named like 2013-03-04-16-00.jpg,")
    beside_frames = _find(folder, re.escape(CALTRAN_LABELS))
    labels_file = beside_frames[0] if beside_frames else require(CALTRAN_LABELS, "CalTran's label file")
    with reading(labels_file):
        stored = loadmat(labels_file, squeeze_me=True)
        names = [str(name).strip().removesuffix(".jpg") for name in stored["names"]]
        frames = pd.DataFrame({"name": names, "car": stored["labels"] > 0})
        time = pd.to_datetime(frames["name"], format="%Y-%m-%d-%H-%M")
    frames["domain"] = (time - _CALTRAN_START) // pd.Timedelta(hours=8)
    frames["path"] = frames["name"].map({path.stem: path for path in _find(folder, r".*\.jpg")})
    frames = _with_files(frames[frames["domain"] >= 0], folder)
    return _photo_domains(list(frames["path"]), 3, frames["car"], frames["domain"], ("no car", "car"))


def fmow() -> Domains:
    """Satellite images of the five commonest kinds of place, in 19 equal domains by time."""
    metadata = require(FMOW_METADATA, "the metadata of WILDS' fmow_v1.1")
    folder = require(FMOW_IMAGES, "the images of WILDS' fmow_v1.1")
    with reading(metadata):
        table = pd.read_csv(metadata, usecols=["split", "timestamp", "category"])
        table = table[table["split"] != "seq"]
        classes = sorted(table.groupby("category").size().nlargest(5).index)
        table = table[table["category"].isin(classes)]
        table = table.assign(time=pd.to_datetime(table["timestamp"], format="ISO8601", utc=True))
    files = {path.name: path for path in _find(folder, r"rgb_img_\d+\.png")}
    table["path"] = [files.get(f"rgb_img_{row}.png") for row in table.index]
    table = _with_files(table, folder).sort_values("time", kind="stable")
    label = table["category"].map(classes.index)
    return _photo_domains(
        list(table["path"]), 3, label, equal_domains(len(table), 19), tuple(map(str, classes))
    )


def _fetch_portraits(folder: Path) -> None:
    def intact(path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "md5").hexdigest() == PORTRAITS_CHECKSUM

    archive = data_path(PORTRAITS_ARCHIVE)
    if not archive.exists():
        download(PORTRAITS_URL, archive, intact)
    elif not intact(archive):
        message = f"{archive} does not have the published checksum, so its results may not be comparable."
        warnings.warn(message, DriftwiseWarning, stacklevel=2)
    unpack(archive, folder, _MOST_BYTES_OF_PORTRAITS)


def _find(folder: Path, pattern: str) -> list[Path]:
    """Files at any depth, since archives often wrap theirs in a folder."""
    return sorted(
        Path(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if re.fullmatch(pattern, name)
    )


def _with_files(table: pd.DataFrame, folder: Path) -> pd.DataFrame:
    found = table.dropna(subset="path")
    if len(found) == 0:
        raise MissingDataError(f"{folder} holds none of the images that the labels name. Put them there.")
    if len(found) < len(table):
        message = f"{folder} lacks {len(table) - len(found):,} of {len(table):,} images. They are left out."
        warnings.warn(message, DriftwiseWarning, stacklevel=2)
    return found


def _photo_domains(
    paths: list[Path], channels: int, label: ArrayLike, domain: ArrayLike, classes: tuple[str, ...]
) -> Domains:
    """The photographs in order of domain, less those whose domain is negative."""
    label, domain = np.asarray(label), np.asarray(domain)
    rows = np.argsort(domain, kind="stable")[(domain < 0).sum() :]
    images = Images.of(PhotoFiles([paths[row] for row in rows], channels))
    data = Domains.from_arrays(images, label[rows], domain[rows] - domain[rows[0]], len(classes))
    return replace(data, classes=classes)
