"""A ResNet's weights as timm and torchvision name them, turned into those of `transformers`."""

import json
import re

import numpy as np

from driftwise.errors import require

_PARTS = (
    (r"^conv1", "embedder.embedder.convolution"),
    (r"^bn1", "embedder.embedder.normalization"),
    (r"^layer(\d)\.", lambda match: f"encoder.stages.{int(match[1]) - 1}.layers."),
    (r"\.conv(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.normalization."),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
)


def as_transformers(weights: dict[str, np.ndarray]) -> tuple[str, dict[str, np.ndarray]]:
    """The configuration that the weights imply, and the weights renamed."""
    require("conv1.weight" in weights and "layer4.0.conv2.weight" in weights, "it is not a plain ResNet")
    last = "conv3" if "layer1.0.conv3.weight" in weights else "conv2"
    stages = [
        [name for name in weights if re.fullmatch(rf"layer{at}.\d+.{last}.weight", name)] for at in "1234"
    ]
    config = {
        "model_type": "resnet",
        "layer_type": "bottleneck" if last == "conv3" else "basic",
        "embedding_size": len(weights["conv1.weight"]),
        "hidden_sizes": [len(weights[names[0]]) for names in stages],
        "depths": [len(names) for names in stages],
    }
    renamed: dict[str, np.ndarray] = {}
    for name, array in weights.items():
        for pattern, replacement in _PARTS:
            name = re.sub(pattern, replacement, name)
        renamed |= {} if name.startswith("fc.") else {name: array}
    return json.dumps(config), renamed
