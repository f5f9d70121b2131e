"""Folders of images laid out period/class/ or of Parquet files, and image paths in a table."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from driftwise.data.parsing.cells import distinct
from driftwise.errors import DriftwiseError
from driftwise.io.databases import Location
from driftwise.io.sources import open_source
from driftwise.wording import shown

TIME, TARGET, IMAGE = "period", "class", "path"
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_UNREAD_IMAGES = {".heic", ".heif", ".avif", ".jp2", ".jxl", ".dng", ".dcm"}
_OTHER_TABLES = {".csv", ".tsv", ".xlsx", ".xls", ".ods", ".jsonl", ".ndjson", ".arff"}
_PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}


def parquet_parts(path: Path) -> list[Path]:
    """The files of a table that is stored as a folder. A folder of images has none."""
    if str(path) == "-" or not path.is_dir() or any(len(parts) > 1 for parts in _images_under(path)):
        return []
    # Spark and Hive keep their own records under names such as _SUCCESS.
    files = [path.joinpath(*parts) for parts in _files_under(path) if not any(map(_is_record, parts))]
    found = [file for file in files if file.suffix.lower() in _PARQUET_SUFFIXES or _is_unnamed_parquet(file)]
    if found and (others := [file for file in files if _OTHER_TABLES & {*map(str.lower, file.suffixes)}]):
        raise DriftwiseError(
            f"The folder holds {shown(others[0].name)} beside its Parquet files. Name the files to read, or "
            "a pattern such as 'folder/*.parquet'."
        )
    if found and (path / "_delta_log").exists():
        raise DriftwiseError("A Delta table's folder also holds deleted rows. Export the table as Parquet.")
    return found


def holds_images(path: Location) -> bool:
    return isinstance(path, Path) and str(path) != "-" and path.is_dir() and not parquet_parts(path)


def _is_record(name: str) -> bool:
    return name.startswith("_") and "=" not in name


def _is_unnamed_parquet(file: Path) -> bool:
    """Hive's files have no suffix."""
    if file.suffix or not file.is_file():
        return False
    with open_source(file) as source:
        return source.kind() == "parquet"


def read_folder(folder: Path) -> pa.Table:
    """A row for each image, with its path from `folder`. One directly in a period's folder has no class."""
    found = sorted(_images_under(folder))
    placed = [parts for parts in found if len(parts) > 1]
    if not placed:
        raise DriftwiseError(
            "The folder has no Parquet files, and no images in subfolders. Lay it out as "
            "period/class/image.png, or name a table."
        )
    if loose := [parts[0] for parts in found if len(parts) == 1]:
        raise DriftwiseError(
            f"The image {shown(loose[0])} lies outside the periods' folders, so it has no time. Move it into "
            "one, or out of this folder."
        )
    if unread := [
        parts for parts in _files_under(folder) if Path(parts[-1]).suffix.lower() in _UNREAD_IMAGES
    ]:
        raise DriftwiseError(
            f"Images such as {shown('/'.join(unread[0]))} cannot be read. Save them as JPEG or PNG, or move "
            "them out of this folder."
        )
    try:
        return pa.table(
            {
                TIME: _period_names([parts[0] for parts in placed]),
                TARGET: pa.array([parts[1] if len(parts) > 2 else None for parts in placed], pa.string()),
                IMAGE: ["/".join(parts) for parts in placed],
            }
        )
    except UnicodeError as error:
        raise DriftwiseError(f"A file's name is not valid Unicode ({error}). Rename it.") from error


def located(paths: pa.Array, data: Location) -> pa.Array:
    """Image paths from the table or folder `data`, made absolute."""
    data = data if isinstance(data, Path) else Path(data) if os.path.isfile(data) else Path()
    base = (data if data.is_dir() else data.parent).absolute()

    def locate(path: str) -> str:
        as_given = os.path.join(base, path)
        return as_given.replace("\\", "/") if "\\" in path and not os.path.exists(as_given) else as_given

    text, index = distinct(paths)
    return pa.array([locate(path) if path else None for path in text.to_pylist()], pa.string()).take(index)


def _images_under(folder: Path) -> Iterator[tuple[str, ...]]:
    return (parts for parts in _files_under(folder) if Path(parts[-1]).suffix.lower() in IMAGE_SUFFIXES)


def _files_under(folder: Path) -> Iterator[tuple[str, ...]]:
    def refuse(error: OSError) -> None:
        raise DriftwiseError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.")

    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(root).resolve()
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX", "@eaDir"))
            and not here.is_relative_to(Path(root, name).resolve())  # a link that loops
        ]
        parts = Path(root).relative_to(folder).parts
        yield from ((*parts, name) for name in files if name[0] != ".")


def _period_names(names: list[str]) -> list[str]:
    """`week_07` is 07, when all the folders are named so."""
    pattern = r"(period|domain|time|day|week|month|year|batch|session|step|[a-z])[ _=-]?(\d.*)"
    numbered = [found for name in names if (found := re.fullmatch(pattern, name.lower()))]
    alike = len(numbered) == len(names) and len({found[1] for found in numbered}) == 1
    return [found[2] for found in numbered] if alike and not re.match(r"(?i)q\d\D", names[0]) else names
