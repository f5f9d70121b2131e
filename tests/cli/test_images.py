import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingClassifier, FitSettings, load
from driftwise.features import image_column
from driftwise.model.fitting import encode

SIDES = {"left": np.s_[:, :6], "right": np.s_[:, 6:], "top": np.s_[:6]}


def picture(side, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 60, (12, 12), np.uint8)
    pixels[SIDES[side]] += 180
    return pixels


@pytest.fixture
def photos(run):
    """Folders period/class/, where March lacks the class that sorts first."""
    rows = []
    for month in ("2024-01", "2024-02", "2024-03"):
        for side in list(SIDES)[month == "2024-03" :]:
            Path("photos", month, side).mkdir(parents=True)
            for number in range(4):
                Image.fromarray(picture(side, len(rows))).save(f"photos/{month}/{side}/{number}.png")
                rows.append({"month": month, "file": f"{month}/{side}/{number}.png", "side": side})
    for stray in ("README.txt", "2024-01/.DS_Store", "2024-01/top/Thumbs.db", "2024-01/top/._0.png"):
        Path("photos", stray).write_text("not an image")
    return pd.DataFrame(rows)


def predicted(run, line):
    status, out, err = run(line)
    assert status == 0, err
    return pd.read_csv(io.StringIO(out))


def test_folders_and_a_table_of_paths_give_one_model(run, photos):
    photos.assign(file=photos.file.str.replace("/", "\\")).to_csv("photos/index.csv", index=False)
    assert run("fit photos --method linear --out a.dw").status == 0
    assert (
        run("fit photos/index.csv --target side --time month --image file --method linear --out b.dw").status
        == 0
    )
    expected = predicted(run, "predict a.dw photos")
    assert list(expected.prediction) == list(expected["class"]) == list(photos.side)
    for line in ("predict b.dw photos", "predict b.dw photos/index.csv"):
        np.testing.assert_allclose(predicted(run, line).proba_top, expected.proba_top)


def test_unlabelled_images_in_numbered_folders(run, photos):
    for number, folder in enumerate(sorted(Path("photos").glob("2024*")), start=9):
        folder.rename(f"photos/week_{number}")
    assert "3 periods, 9 to 11" in run("fit photos --method linear --out a.dw").out
    Path("new/week_12").mkdir(parents=True)
    Image.fromarray(picture("left")).resize((50, 31)).convert("RGB").save("new/week_12/a.JPG")
    assert list(predicted(run, "predict a.dw new").prediction) == ["left"]


def test_a_broken_image_is_named(run, photos):
    path = Path("photos/2024-02/top/1.png")
    path.write_bytes(path.read_bytes()[:80])
    status, _, err = run("fit photos --method linear --out a.dw")
    assert (status, str(path) in err) == (2, True)


def decoded(cells):
    X = pd.DataFrame({"image": pd.Series(cells, dtype=object)})
    return encode(FitSettings(image="image"), X, np.arange(len(X)) % 2)[0].rows(X).images


def turned(pixels, path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    Image.fromarray(np.rot90(pixels)).save(path, exif=exif)


KINDS = {
    "rgb": lambda pixels, path: Image.fromarray(pixels).convert("RGB").save(path),
    "alpha": lambda pixels, path: Image.fromarray(np.dstack([0 * pixels] * 3 + [255 - pixels])).save(path),
    "palette": lambda pixels, path: Image.fromarray(pixels).convert("RGB").quantize().save(path),
    "16-bit": lambda pixels, path: Image.fromarray(pixels.astype(np.uint16) * 257).save(path),
    "exif": turned,
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_file_gives_the_same_pixels(kind, tmp_path):
    KINDS[kind](picture("left"), tmp_path / "a.png")
    plain, other = decoded([picture("left"), tmp_path / "a.png"]).read()
    np.testing.assert_allclose(other, plain, atol=1.1 / 255)
    np.testing.assert_allclose(plain[0], picture("left") / 255, rtol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        lambda p: p / 255,
        lambda p: p.astype(float),
        lambda p: p[None],
        lambda p: np.dstack([p] * 3),
        Image.fromarray,
    ],
)
def test_every_kind_of_array_gives_the_same_pixels(form):
    plain = [picture("left"), picture("top")]
    np.testing.assert_array_equal(decoded(list(map(form, plain))).read(), decoded(plain).read())


DEEP = {
    "32-bit.tif": lambda pixels: pixels.astype(np.int32),
    "float.tif": lambda pixels: pixels.astype(np.float32),
    "float-to-1.tif": lambda pixels: pixels.astype(np.float32) / 255,
    "10-bit.png": lambda pixels: pixels.astype(np.uint16) * 4,
    "12-bit.png": lambda pixels: pixels.astype(np.uint16) * 16,
    "12-bit.tif": lambda pixels: (pixels.astype(np.uint16) * 16).astype(">u2"),
}


@pytest.mark.parametrize("name", DEEP)
def test_deep_images_keep_their_levels_and_dark_ones_stay_dark(name, tmp_path):
    plain = [picture("left"), picture("top") // 8]
    paths = [tmp_path / f"{at}{name}" for at in range(2)]
    for path, pixels in zip(paths, plain, strict=True):
        Image.fromarray(DEEP[name](pixels)).save(path)
    for cells in (paths, [DEEP[name](pixels) for pixels in plain]):
        np.testing.assert_allclose(decoded(cells).read()[:, 0], np.array(plain) / 255, atol=1.1 / 255)


def column_of(*cells):
    return pd.DataFrame({"period": 0, "image": pd.Series(cells, dtype=object)})


def test_a_stored_model_keeps_its_white_and_names_brighter_images(tmp_path):
    bright, dark = (Image.fromarray(picture("left").astype(np.uint16) * gain) for gain in (16, 1))
    EvolvingClassifier("linear", image="image").fit(column_of(*[bright, dark] * 4), [0, 1] * 4).save(
        tmp_path / "m.dw"
    )
    schema = load(tmp_path / "m.dw").schema_
    assert schema.rows(column_of(dark)).images.read().max() < 0.1
    glaring = Image.fromarray(picture("left").astype(np.uint16) * 257)
    with pytest.warns(DriftwiseWarning, match=r"white is 4095.* 2 rows \(first: row 2\)"):
        schema.rows(column_of(dark, glaring, glaring))


def test_a_pillow_object_is_turned_as_its_file_is(tmp_path):
    turned(picture("left"), tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        np.testing.assert_array_equal(*decoded([image, picture("left")]).read())


def test_a_model_of_format_1_prepares_images_as_it_did(tmp_path):
    schema = load(Path(__file__).parents[1] / "fixtures/format-1/images/trees.dw").schema_
    turned(picture("left"), tmp_path / "a.png")
    deep = picture("left").astype(np.uint16) * 16
    with Image.open(tmp_path / "a.png") as image:
        found = schema.rows(column_of(image, Image.fromarray(deep))).images.read()
    unturned_and_dark = column_of(np.rot90(picture("left")), (deep / 257).round().astype(np.uint8))
    np.testing.assert_array_equal(found, schema.rows(unturned_and_dark).images.read())


def test_a_large_set_is_kept_on_disk(monkeypatch):
    cells = [picture(side, seed) for seed in range(20) for side in SIDES]
    in_memory = decoded(cells)
    monkeypatch.setattr(image_column, "_MOST_BYTES_IN_MEMORY", 1000)
    on_disk = decoded(cells)
    assert isinstance(on_disk.source, np.memmap)
    np.testing.assert_array_equal(on_disk.read(), in_memory.read())


def test_too_many_pixels_are_refused_unread(tmp_path):
    (tmp_path / "vast.pgm").write_bytes(b"P5 13000 13000 255 ")
    with pytest.raises(DriftwiseError, match=r"vast\.pgm.*limit is 150,000,000"):
        decoded([tmp_path / "vast.pgm"] * 2)


def test_an_encoders_weights_travel_in_the_model_file(run, photos):
    import safetensors.torch

    from driftwise.nn.architectures import ResNet18

    safetensors.torch.save_file(ResNet18().state_dict(), "weights.safetensors")
    X = photos[::4].assign(file="photos/" + photos.file, light=[1, 5] * 4)
    model = EvolvingClassifier("linear", time="month", image="file", encoder="weights.safetensors")
    model.fit(X.drop(columns="side"), X.side).save("a.dw")
    assert [len(model.schema_.columns), model.schema_.columns[0].name] == [513, "light"]
    Path("weights.safetensors").unlink()
    np.testing.assert_allclose(load("a.dw").predict_proba(X[:2]), model.predict_proba(X[:3])[:2], atol=1e-9)

    safetensors.torch.save_file(
        {"weight": ResNet18(width=2).state_dict()["conv1.weight"]}, "other.safetensors"
    )
    assert (
        "not a plain ResNet" in run("fit photos --encoder other.safetensors --method linear --out a.dw").err
    )


def test_an_encoder_is_shown_the_centre_crop_that_it_asks_for(tmp_path):
    import safetensors.torch

    from driftwise.data.table import Table
    from driftwise.nn.architectures import ResNet18
    from driftwise.nn.photographs import PretrainedImages

    safetensors.torch.save_file(ResNet18().state_dict(), tmp_path / "model.safetensors")
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 80, 3), np.uint8))
    table = Table.of(column_of(photo))

    def shown_to_encoder():
        rule = image_column.ImageColumn.of(
            image_column.Sample.of(table, 1), PretrainedImages.fetch(str(tmp_path))
        )
        return rule.images(table, 1).source[0].transpose(1, 2, 0).astype(int)

    expected = photo.resize((224, 224), Image.Resampling.BICUBIC, box=(21, 1, 59, 39))
    np.testing.assert_allclose(shown_to_encoder(), expected, atol=1)
    (tmp_path / "config.json").write_text(
        '{"pretrained_cfg": {"crop_pct": 0.5, "interpolation": "bilinear"}}'
    )
    expected = photo.resize((224, 224), Image.Resampling.BILINEAR, box=(30, 10, 50, 30))
    np.testing.assert_allclose(shown_to_encoder(), expected, atol=1)
    (tmp_path / "config.json").write_text('{"pretrained_cfg": {"crop_pct": 7}}')
    with pytest.raises(DriftwiseError, match="crop_pct"):
        shown_to_encoder()
