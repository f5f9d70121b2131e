"""Two sets of dated photographs, as the frozen features of DINOv2. Those are made once, and then kept."""

import hashlib
import io
import zipfile
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pooch
from PIL import Image

from driftwise.data.domains import Domains, numbered_columns
from driftwise.data.table import Table
from driftwise.datasets.files import reading, require
from driftwise.features.image_column import ImageColumn, Sample
from driftwise.io.outputs import atomic_write

_ENCODER, _OF_THE_LAST_BLOCK = "facebook/dinov2-small", 768


@dataclass(frozen=True)
class PhotoSet:
    """An archive of images with a `labels.csv`.

    The `horizon` periods from `future` on are to be predicted.
    """

    name: str
    future: int
    period: int
    horizon: int

    @property
    def file(self) -> str:
        return f"../photos/{self.name}.zip"

    def rows(self) -> pd.DataFrame:
        """`image`, `time` and `label`, up to the end of the horizon and in time order."""
        path = require(self.file, "an archive of the images, with a labels.csv of path, time and label")
        with reading(path), zipfile.ZipFile(path) as archive:
            rows = pd.read_csv(archive.open("labels.csv")).sort_values("time", kind="stable")
            rows = rows[rows["time"] < self.future + self.period * self.horizon].reset_index(drop=True)
            images = [Image.open(io.BytesIO(archive.read(name))) for name in rows["path"]]
        return rows[["time", "label"]].assign(image=pd.Series(images, dtype=object))

    def domains(self) -> Domains:
        rows = self.rows()
        period, (label, classes) = (rows["time"] - self.future) // self.period, rows["label"].factorize(True)
        data = Domains.from_arrays(self.features(rows)[:, -_OF_THE_LAST_BLOCK:], label, period - period.min())
        columns = tuple(replace(one, role="feature") for one in numbered_columns(_OF_THE_LAST_BLOCK))
        return replace(data, classes=tuple(map(str, classes)), columns=columns)

    def features(self, rows: pd.DataFrame) -> np.ndarray:
        digest = hashlib.sha256(require(self.file, "the archive").read_bytes()).hexdigest()[:16]
        kept = pooch.os_cache("driftwise") / f"{self.name}-{digest}.npy"
        if not kept.exists():
            from driftwise.nn.photographs import PretrainedImages

            encoder, table = PretrainedImages.fetch(_ENCODER, "auto", small=True), Table.of(rows[["image"]])
            features = ImageColumn.of(Sample.of(table, 0), encoder).features(table, 0, encoder)
            with atomic_write(kept) as draft:
                np.save(draft, features)
        return np.load(kept)


CONGRESS, MARS_ROVER = PhotoSet("congress", 2000, 6, 5), PhotoSet("mars_rover", 565, 50, 10)
