"""A pretrained network, such as MiniLM, that turns texts into table columns."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F

from driftwise.data.tokens import MOST_CHARACTERS
from driftwise.errors import DriftwiseError, require
from driftwise.nn.pretrained import FrozenNetwork, fetching, settings_in
from driftwise.progress import track

_POOLINGS = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
}
_MOST_TOKENS = 128
# Rounding depends on a batch's shape, so that is fixed by the text alone: a tree may split on the difference.
_LENGTH_STEP, _TOKENS_IN_A_BATCH = 4, 256


@dataclass(eq=False)
class PretrainedSentences:
    """The last layer, pooled, at a length of 1. `tokenizer` is the text of a `tokenizer.json`."""

    network: FrozenNetwork
    tokenizer: str
    width: int
    pooling: str = "mean"
    known: dict[str, np.ndarray] | None = None

    @classmethod
    def fetch(cls, source: str, device: str = "cpu") -> Self:
        network, asked = FrozenNetwork.fetch(source, device), settings_in(source, "1_Pooling/config.json")
        with fetching(source) as transformers:
            modes = [
                _POOLINGS.get(key) for key, on in asked.items() if key.startswith("pooling_mode_") and on
            ]
            modes = modes or [asked.get("pooling_mode", "mean")]
            require(len(modes) == 1 and modes[0] in _POOLINGS.values(), "its pooling")
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            encoder = cls(network, tokenizer.backend_tokenizer.to_str(), 0, str(modes[0]))
        encoder.width = network.width_of(source, lambda: encoder._forward(np.arange(_LENGTH_STEP)[None]))
        return encoder

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()  # lengths are set here, whatever the file says
        tokenizer.no_truncation()
        return tokenizer

    def features(self, texts: list[str]) -> np.ndarray:
        """float32 (text, feature)."""
        found = {} if self.known is None else self.known
        if new := [text for text in dict.fromkeys(texts) if text not in found]:
            self.network.module  # noqa: B018 - a missing extra has its own message
            try:
                found.update(self._encoded(new))
            except Exception as error:  # the tokenizer raises nothing more particular
                raise DriftwiseError(f"The pretrained encoder of text is damaged: {error}") from error
        return np.array([found[text] for text in texts], np.float32).reshape(len(texts), self.width)

    def _encoded(self, texts: list[str]) -> dict[str, np.ndarray]:
        by_length, found = defaultdict(list), dict[str, np.ndarray]()
        for text in texts:
            ids = self._tokenizer.encode(text[:MOST_CHARACTERS]).ids or [0]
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
            features = self._forward(padded).reshape(len(padded), self.width)
            found |= {text: own for (text, _), own in zip(members, features, strict=False)}
        return found

    @torch.inference_mode()
    def _forward(self, padded: np.ndarray) -> np.ndarray:
        """The ids (text, token) are -1 past each text's end."""
        module = self.network.module
        ids = torch.from_numpy(padded).to(module.device)
        reader, present = module.get_encoder() if module.config.is_encoder_decoder else module, ids >= 0
        hidden = reader(input_ids=ids.clamp(min=0), attention_mask=present.long()).last_hidden_state
        if self.pooling == "max":
            pooled = hidden.masked_fill(~present[..., None], -torch.inf).amax(dim=1)
        else:
            pooled = hidden[:, 0] if self.pooling == "cls" else (hidden * present[..., None]).sum(dim=1)
        return F.normalize(pooled, dim=1).nan_to_num().cpu().numpy()
