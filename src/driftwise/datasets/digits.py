"""Rotated MNIST."""

import gzip
import hashlib
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import ndimage, sparse

from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.datasets.benchmark import equal_domains
from driftwise.datasets.files import data_path, download
from driftwise.errors import DriftwiseError

URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
# Of the unpacked bytes, since mirrors compress them differently.
CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "6bbc9ace898e44ae57da46a324031adb",
    "t10k-images-idx3-ubyte.gz": "2646ac647ad5339dbf082846283269ea",
    "train-labels-idx1-ubyte.gz": "a25bea736e30d166cdddb491f175f624",
    "t10k-labels-idx1-ubyte.gz": "27ae3e4e09519cfbb04c329615203637",
}
_SIDE = 28
_LARGEST_FILE = 50_000_000


def rmnist(seed: int) -> Domains:
    """Every digit once, in 19 domains from 0° to 180°."""
    return _rotated_digits(seed, 10.0 * np.arange(19), rows=None)


def rmnist_small(
    seed: int, *, domains: int = 12, step: float = 10, start: float = 0, rows: int = 200
) -> Domains:
    """`rows` digits in each of `domains` domains, turned `start` degrees, then `step` more each time."""
    if domains < 1 or rows < 1 or not np.isfinite([start, step]).all():
        raise DriftwiseError("rmnist-small needs positive domains and rows, and finite angles.")
    return _rotated_digits(seed, start + step * np.arange(domains), rows * domains)


def rot_mnist(seed: int) -> Domains:
    """GI's digits: 1,000 in each of five domains from 0° to 60°."""
    return rmnist_small(seed, domains=5, step=15, rows=1000)


def rotate(digits: np.ndarray, degrees: float) -> np.ndarray:
    """Turn square uint8 images anticlockwise, with bilinear interpolation."""
    side = digits.shape[-1]
    # Turning is linear, so turning each one-pixel image gives a matrix that turns them all at once.
    basis = np.eye(side * side, dtype=np.float32).reshape(-1, side, side)
    turned = ndimage.rotate(basis, degrees, axes=(1, 2), reshape=False, order=1, mode="grid-constant")
    matrix = sparse.csr_array(turned.reshape(side * side, -1))
    return np.rint(digits.reshape(len(digits), -1) @ matrix).astype(np.uint8).reshape(digits.shape)


def _rotated_digits(seed: int, angles: np.ndarray, rows: int | None) -> Domains:
    images, labels = _mnist(data_path("mnist"))
    if rows is not None and rows > len(labels):
        raise DriftwiseError(
            f"MNIST has {len(labels):,} digits, not {rows:,}. Ask for fewer rows or domains."
        )
    chosen = np.random.default_rng(seed).permutation(len(labels))[:rows]
    domain = equal_domains(len(chosen), len(angles))
    pixels = np.concatenate([rotate(images[chosen[domain == at]], angle) for at, angle in enumerate(angles)])
    return Domains.from_arrays(Images.of(pixels[:, None]), labels[chosen], domain, n_classes=10)


@cache
def _mnist(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    contents = {name: _read(folder / name) for name in CHECKSUMS}
    images = b"".join(content[16:] for name, content in contents.items() if "images" in name)
    labels = b"".join(content[8:] for name, content in contents.items() if "labels" in name)
    return np.frombuffer(images, np.uint8).reshape(-1, _SIDE, _SIDE), np.frombuffer(labels, np.uint8)


def _read(path: Path) -> bytes:
    checked = partial(_unpack_checked, checksum=CHECKSUMS[path.name])
    if not path.exists():
        download(URL + path.name, path, intact=lambda draft: bool(checked(draft)))
    if content := checked(path):
        return content
    raise DriftwiseError(f"{path} is damaged, or is not MNIST's. Delete it, and it will be downloaded again.")


def _unpack_checked(path: Path, checksum: str) -> bytes | None:
    try:
        with gzip.open(path) as file:
            content = file.read(_LARGEST_FILE)
    except (OSError, EOFError, zlib.error):
        return None
    return content if hashlib.md5(content, usedforsecurity=False).hexdigest() == checksum else None
