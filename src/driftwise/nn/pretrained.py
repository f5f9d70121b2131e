"""A frozen, pretrained ResNet-18 that turns photographs into table columns."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch

from driftwise.errors import DriftwiseError, require
from driftwise.features.image_column import INTERPOLATIONS
from driftwise.nn.architectures import ResNet18
from driftwise.nn.device import image_layout, resolve_device

# ImageNet's channel statistics, by which the network's inputs were scaled in its training.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_DEFAULT = "timm/resnet18.a1_in1k"


class PretrainedEncoder:
    """The 512 features before a ResNet-18's last layer. Its weights have the names that timm gives them."""

    side = 224
    width = 512
    # As the default model was trained, for weights that come without a config.json.
    crop: float | None = 0.95
    interpolation = "bicubic"

    def __init__(self, weights: dict[str, np.ndarray], device: str = "cpu") -> None:
        with torch.device("meta"):  # no initial weights, so the caller's random state is left alone
            net = ResNet18()
        tensors = {}
        for name, blank in net.state_dict().items():
            weight = np.zeros(()) if name.endswith("num_batches_tracked") else weights.get(name)
            if weight is None or weight.shape != blank.shape or not np.isfinite(weight).all():
                raise DriftwiseError(
                    f"The encoder is not a ResNet-18: it lacks a sound {name}. Try {_DEFAULT}."
                )
            tensors[name] = torch.tensor(weight, dtype=blank.dtype)
        net.load_state_dict(tensors, assign=True)
        self._device = resolve_device(device)
        self._net = net.eval().to(self._device, memory_format=image_layout(self._device))  # type: ignore[call-overload]

    @classmethod
    def fetch(cls, source: str | os.PathLike[str], device: str = "cpu") -> Self:
        """From a safetensors file, a folder with `model.safetensors`, or a model's name on Hugging Face."""
        path = Path(source, "model.safetensors") if Path(source).is_dir() else Path(source)
        if not path.exists():
            path = download(os.fspath(source), ["config.json"])
        try:
            weights = {
                name: tensor.float().numpy() for name, tensor in safetensors.torch.load_file(path).items()
            }
        except (OSError, safetensors.SafetensorError) as error:
            raise DriftwiseError(
                f"Cannot read the encoder {source}: {error}. Give a ResNet-18 as a safetensors file, or "
                f"{_DEFAULT}."
            ) from error
        encoder = cls(weights, device)
        if (config := path.with_name("config.json")).is_file():
            encoder._follow(config)
        return encoder

    def _follow(self, config: Path) -> None:
        """Prepare images as timm's `config.json` asks."""
        try:
            asked = json.loads(config.read_bytes()).get("pretrained_cfg", {})
            crop = float(asked.get("crop_pct", self.crop))
            interpolation = asked.get("interpolation", self.interpolation)
            require(0 < crop <= 1 and interpolation in INTERPOLATIONS, "its crop_pct or interpolation")
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise DriftwiseError(
                f"Cannot follow the encoder's {config}: {error}. Correct or remove it."
            ) from error
        self.crop, self.interpolation = crop, interpolation

    def __reduce__(self) -> tuple[Any, ...]:
        """The machine that opens it may lack this one's GPU."""
        arguments = self.weights, "cpu" if self._device.type == "cpu" else "auto"
        return type(self), arguments, {"crop": self.crop, "interpolation": self.interpolation}

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """float32 (image, feature) from uint8 (image, 3, side, side)."""
        mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in (_MEAN, _DEVIATION))
        scaled = (torch.tensor(pixels) / 255 - mean) / deviation
        # One at a time: a batch's size changes the rounding, and a tree may split on the difference.
        with torch.inference_mode():
            features = [
                self._net(image.to(self._device, memory_format=image_layout(self._device)))
                for image in scaled.split(1)
            ]
        return torch.cat(features).nan_to_num().cpu().numpy()

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self._net.state_dict().items()}


def download(name: str, beside: Sequence[str]) -> Path:
    """A model's weights from Hugging Face, in one folder with those of the files `beside` that it has."""
    like_a_file = name.startswith((".", "/")) or name.endswith((".safetensors", ".pt", ".pth", ".bin"))
    if like_a_file or name.count("/") != 1:
        raise DriftwiseError(
            f"There is no encoder file {name}. Give minilm for text; for images, a safetensors file "
            f"or {_DEFAULT}."
        )
    try:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError
    except ImportError as error:
        raise DriftwiseError(
            f"Downloading {name} needs an extra: in a checkout, pip install '.[pretrained]'. Or give a "
            "local file."
        ) from error
    try:
        weights = Path(hf_hub_download(name, "model.safetensors"))
        for file in beside:
            with suppress(EntryNotFoundError):
                hf_hub_download(name, file)
        return weights
    except Exception as error:  # the hub's client has errors for each way that a network fails
        raise DriftwiseError(
            f"Cannot download {name} from Hugging Face ({type(error).__name__}). Check the name and the "
            "network, or give a local safetensors file."
        ) from error
