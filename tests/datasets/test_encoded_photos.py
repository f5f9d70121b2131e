import io
import json
import zipfile

import numpy as np
import pandas as pd
from PIL import Image

from driftwise.cli import main
from driftwise.datasets import load_benchmark
from driftwise.datasets.encoded_photos import PhotoSet


def test_an_archive_of_photographs_is_benchmarked_on_its_features(tmp_path, monkeypatch, capsys):
    years = np.repeat(np.arange(1916, 2036, 6), 4)
    rows = pd.DataFrame({"path": ["0.png", "1.png"] * 40, "time": years, "label": ["F", "M"] * 40})
    for folder in ("papers", "photos"):
        (tmp_path / folder).mkdir()
    with zipfile.ZipFile(tmp_path / "photos/congress.zip", "w") as archive:
        archive.writestr("labels.csv", rows[::-1].to_csv(index=False))
        for shade in (0, 1):
            Image.new("L", (4, 4), 255 * shade).save(picture := io.BytesIO(), "PNG")
            archive.writestr(f"{shade}.png", picture.getvalue())

    def shades(_, rows):
        return np.outer([image.getpixel((0, 0)) / 128 - 1 for image in rows["image"]], np.ones(768))

    monkeypatch.setenv("DRIFTWISE_DATA", str(tmp_path))
    monkeypatch.setattr(PhotoSet, "features", shades)
    benchmark = load_benchmark("congress")
    assert (benchmark.target_periods, benchmark.domains.classes) == ((14, 15, 16, 17, 18), ("F", "M"))
    assert main(["bench", "congress", "--methods", "linear", "--json", "--out", str(tmp_path / "out")]) == 0
    assert json.loads(capsys.readouterr().out)[0]["accuracy"] == 100
