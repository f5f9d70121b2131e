"""A pretrained network that turns photographs into table columns."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch

from driftwise.errors import DriftwiseError, require
from driftwise.features.image_column import INTERPOLATIONS
from driftwise.nn.pretrained import FrozenNetwork, fetching, file_of, settings_in
from driftwise.nn.resnet_names import as_transformers

_USUAL_SIDE, _SMALL_SIDE = 224, 112
# Rounding depends on a batch's shape, so every batch is this large: a tree may split on the difference.
_PIXELS_IN_A_BATCH = 8 * _SMALL_SIDE**2


def preparation_of(source: str) -> dict[str, Any]:
    """The settings of a model's image processor. One that also reads text keeps them in a joint file."""
    joint = settings_in(source, "processor_config.json").get("image_processor")
    return joint or settings_in(source, "preprocessor_config.json")


@dataclass(frozen=True, eq=False)
class PretrainedImages:
    """Of a vision transformer, the class token and the mean patch; of a convolutional network, the mean map.

    Attributes:
        mean, deviation: by which each channel was scaled in the network's training; ImageNet's by default.
        blocks: the inner blocks whose tokens are taken beside the last one's. They keep more of the detail.
        crop, interpolation: as in `ImageColumn`, which keeps them.
    """

    network: FrozenNetwork
    name: str
    side: int = _USUAL_SIDE
    width: int = 0
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)
    blocks: tuple[int, ...] = ()
    crop: float | None = None
    interpolation: str = "bicubic"

    @classmethod
    def fetch(cls, source: str, device: str = "cpu", small: bool = False) -> Self:
        """`small` images are not enlarged to the usual side, if the network can take any."""
        config = settings_in(source, "config.json")
        if "model_type" in config:
            with fetching(source):
                encoder = cls(FrozenNetwork.fetch(source, device), source)._prepared_as_trained(small)
        else:
            encoder = cls._of_timm(source, config.get("pretrained_cfg", {}), device)
        trial = np.random.default_rng(0).integers(256, size=(1, 3, encoder.side, encoder.side))
        return replace(encoder, width=encoder.network.width_of(source, lambda: encoder._forward(trial)))

    @classmethod
    def _of_timm(cls, source: str, asked: dict[str, Any], device: str) -> Self:
        path = Path(source) if os.path.isfile(source) else file_of(source, "model.safetensors")
        try:
            tensors = safetensors.torch.load_file(path or "model.safetensors")
            network = as_transformers({name: one.float().numpy() for name, one in tensors.items()})
            crop, interpolation = float(asked.get("crop_pct", 0.95)), asked.get("interpolation", "bicubic")
            require(0 < crop <= 1 and interpolation in INTERPOLATIONS, "the crop_pct or interpolation of it")
        except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
            raise DriftwiseError(
                f"Cannot read the encoder {source}: {error}. Give a model of transformers, such as "
                "facebook/dinov2-small, or a ResNet of timm."
            ) from error
        return cls(FrozenNetwork(*network, device), source, crop=crop, interpolation=interpolation)

    def _prepared_as_trained(self, small: bool) -> Self:
        config = json.loads(self.network.config)
        config = config.get("vision_config") or config
        side, depth = config.get("image_size") or _USUAL_SIDE, config.get("num_hidden_layers") or 0
        if config.get("model_type", "").startswith("dinov"):  # it takes any size
            side = _SMALL_SIDE if small else _USUAL_SIDE
        asked = preparation_of(self.name)
        if asked.get("do_flip_channel_order"):
            raise DriftwiseError(f"The encoder {self.name} takes blue first. Choose another --encoder.")
        mean, deviation = asked.get("image_mean") or self.mean, asked.get("image_std") or self.deviation
        mean, deviation = (mean, deviation) if asked.get("do_normalize", True) else (0.0, 1.0)
        white = 255 * (asked.get("rescale_factor", 1 / 255) if asked.get("do_rescale", True) else 1)
        # EfficientNet may shift the levels, and divide them a second time.
        mean = np.add(mean, bool(asked.get("rescale_offset")))
        deviation = np.multiply(deviation, asked["image_std"] if asked.get("include_top") else 1)
        return replace(
            self,
            side=side if isinstance(side, int) else side[0],
            mean=tuple(np.broadcast_to(mean / white, 3).tolist()),
            deviation=tuple(np.broadcast_to(deviation / white, 3).tolist()),
            # A convolutional network may count its layers too, but has no attention.
            blocks=(depth // 2, depth * 3 // 4)
            if depth > 3 and any("heads" in key for key in config)
            else (),
        )

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """float32 (image, feature) from uint8 (image, 3, side, side)."""
        size = max(1, _PIXELS_IN_A_BATCH // self.side**2) if self.blocks else 1
        padded = np.concatenate([pixels, pixels[:1].repeat(-len(pixels) % size, axis=0)])
        found = np.concatenate([self._forward(batch) for batch in np.split(padded, len(padded) // size)])
        if found.shape[1] != self.width:
            raise DriftwiseError("The model's pretrained encoder is damaged. Fit it again.")
        return found[: len(pixels)]

    @torch.inference_mode()
    def _forward(self, pixels: np.ndarray) -> np.ndarray:
        module = self.network.module
        mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in (self.mean, self.deviation))
        scaled = ((torch.tensor(pixels, dtype=torch.float32) / 255 - mean) / deviation).to(module.device)
        reader = getattr(module, "vision_model", module)
        found = reader(pixel_values=scaled, output_hidden_states=bool(self.blocks))
        parts = []
        for state in (*(found.hidden_states[at] for at in self.blocks), found.last_hidden_state):
            if state.ndim != 3 and state.shape[2:] != (state.shape[-1],) * 2:
                raise ValueError("it gives neither tokens nor a map")
            parts += [state.mean(dim=(2, 3))] if state.ndim == 4 else [state[:, 0], state[:, 1:].mean(dim=1)]
        return torch.cat(parts, dim=1).nan_to_num().cpu().numpy()
