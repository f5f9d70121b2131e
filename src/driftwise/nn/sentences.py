"""A frozen, pretrained BERT sentence encoder, such as MiniLM, that turns texts into table columns."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from driftwise.errors import DriftwiseError, require
from driftwise.features.tokens import MOST_CHARACTERS
from driftwise.nn.device import resolve_device
from driftwise.progress import track

FILES = ("model.safetensors", "config.json", "tokenizer.json")
POOLING_FILE = "1_Pooling/config.json"
_POOLINGS = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
}
_MOST_TOKENS = 128
# Rounding depends on a batch's shape, so that is fixed by the text alone: a tree may split on the difference.
_LENGTH_STEP, _TOKENS_IN_A_BATCH = 4, 256


class PretrainedSentences:
    """A BERT's last layer, pooled, at a length of 1. Its weights have Hugging Face's names.

    Attributes:
        weights: in half precision, as the model file keeps them.
        tokenizer: the text of a `tokenizer.json`.
    """

    def __init__(
        self,
        weights: dict[str, np.ndarray],
        tokenizer: str,
        heads: int,
        pooling: str = "mean",
        device: str = "cpu",
    ) -> None:
        from tokenizers import Tokenizer

        self.weights, self.tokenizer, self.heads, self.pooling = weights, tokenizer, heads, pooling
        self.known: dict[str, np.ndarray] | None = None
        self._device = resolve_device(device)
        self._tensors = {
            name: torch.tensor(array, dtype=torch.float32, device=self._device)
            for name, array in weights.items()
        }
        self.width = weights["embeddings.word_embeddings.weight"].shape[1]
        self._n_layers = sum(name.endswith("attention.self.query.weight") for name in weights)
        require(self._n_layers and heads > 0 and self.width % heads == 0, "the sentence encoder")
        editable = Tokenizer.from_str(tokenizer)
        editable.padding = editable.truncation = None  # lengths are set here, whatever the file says
        self._tokenizer = editable.compile()

    @classmethod
    def read(cls, folder: Path, device: str = "cpu") -> Self:
        """From a folder that has the `FILES`."""
        try:
            config = json.loads((folder / "config.json").read_bytes())
            require(config["model_type"] == "bert" and config["hidden_act"] == "gelu", "its kind of network")
            weights = {
                name.removeprefix("bert."): tensor.half().numpy()
                for name, tensor in safetensors.torch.load_file(folder / "model.safetensors").items()
                if name.endswith(("weight", "bias")) and "pooler" not in name
            }
            tokenizer = (folder / "tokenizer.json").read_text("utf-8")
            encoder = cls(weights, tokenizer, config["num_attention_heads"], _pooling(folder), device)
            encoder.features(["a trial"])
        except ImportError as error:
            raise DriftwiseError(
                "A sentence encoder needs an extra: in a checkout, pip install '.[pretrained]'."
            ) from error
        except Exception as error:  # three libraries, each with errors of its own
            raise DriftwiseError(
                f"Cannot read the sentence encoder in {folder}: {error}. Give minilm, or the folder of a "
                f"BERT model with {', '.join(FILES)}."
            ) from error
        return encoder

    def __reduce__(self) -> tuple[Any, ...]:
        """The machine that opens it may lack this one's GPU."""
        arguments = (
            self.weights,
            self.tokenizer,
            self.heads,
            self.pooling,
            "cpu" if self._device.type == "cpu" else "auto",
        )
        return type(self), arguments, {"known": self.known}

    def features(self, texts: list[str]) -> np.ndarray:
        """float32 (text, feature)."""
        found = {} if self.known is None else self.known
        by_length = defaultdict(list)
        for text in (text for text in dict.fromkeys(texts) if text not in found):
            ids = list(self._tokenizer.encode(text[:MOST_CHARACTERS]).ids) or [0]
            ids = ids if len(ids) <= _MOST_TOKENS else [*ids[: _MOST_TOKENS - 1], ids[-1]]
            by_length[len(ids) + -len(ids) % _LENGTH_STEP].append((text, ids))
        batches = [
            (length, members[start : start + _TOKENS_IN_A_BATCH // length])
            for length, members in by_length.items()
            for start in range(0, len(members), _TOKENS_IN_A_BATCH // length)
        ]
        for length, members in track(batches, "Encoding batches of text"):
            padded = np.full((_TOKENS_IN_A_BATCH // length, length), -1)
            padded[:, 0] = 0
            for row, (_, ids) in zip(padded, members, strict=False):
                row[: len(ids)] = ids
            features = self._forward(torch.from_numpy(padded).to(self._device)).cpu().numpy()
            found.update(zip((text for text, _ in members), features, strict=False))
        return np.array([found[text] for text in texts], np.float32).reshape(len(texts), self.width)

    @torch.inference_mode()
    def _forward(self, ids: Tensor) -> Tensor:
        """`ids` (text, token) are -1 past each text's end."""
        present, tensors = ids >= 0, self._tensors
        hidden = tensors["embeddings.word_embeddings.weight"][ids.clamp(min=0)]
        hidden += tensors["embeddings.position_embeddings.weight"][: ids.shape[1]]
        hidden = self._norm("embeddings", hidden + tensors["embeddings.token_type_embeddings.weight"][0])
        for number in range(self._n_layers):
            layer = f"encoder.layer.{number}"
            query, key, value = (
                self._linear(f"{layer}.attention.self.{part}", hidden)
                .unflatten(2, (self.heads, -1))
                .transpose(1, 2)
                for part in ("query", "key", "value")
            )
            attended = F.scaled_dot_product_attention(query, key, value, present[:, None, None])
            hidden = self._added(f"{layer}.attention.output", attended.transpose(1, 2).flatten(2), hidden)
            wide = F.gelu(self._linear(f"{layer}.intermediate.dense", hidden))
            hidden = self._added(f"{layer}.output", wide, hidden)
        if self.pooling == "max":
            pooled = hidden.masked_fill(~present[..., None], -torch.inf).amax(dim=1)
        else:
            pooled = hidden[:, 0] if self.pooling == "cls" else (hidden * present[..., None]).sum(dim=1)
        return F.normalize(pooled, dim=1).nan_to_num()

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"])

    def _norm(self, name: str, x: Tensor) -> Tensor:
        scale, shift = (self._tensors[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return F.layer_norm(x, [self.width], scale, shift, eps=1e-12)

    def _added(self, name: str, x: Tensor, residual: Tensor) -> Tensor:
        return self._norm(name, self._linear(f"{name}.dense", x) + residual)


def _pooling(folder: Path) -> str:
    if not (folder / POOLING_FILE).is_file():
        return "mean"
    config = json.loads((folder / POOLING_FILE).read_bytes())
    modes = [_POOLINGS.get(key) for key, on in config.items() if key.startswith("pooling_mode_") and on]
    modes = modes or [config.get("pooling_mode", "mean")]
    require(len(modes) == 1 and modes[0] in _POOLINGS.values(), "its pooling")
    return str(modes[0])
