"""SYNC, the successor to LSSAE."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.papers.lssae_network import Autoencoder
from driftwise.methods.papers.staged import SequenceMethod
from driftwise.nn import Blueprint
from driftwise.nn.losses import gaussian, reconstruction_error, standard_normal
from driftwise.nn.stages import Sequences

_SHARE_KEPT, _MASK_TEMPERATURE, _SIMILARITY_TEMPERATURE = 0.6, 0.5, 0.07
# A prediction averages over so many stored states and masks, where the authors draw one.
_DRAWS, _PATHS = 8, 64


class Mask(nn.Module):
    """Thins a code to the dimensions that it scores best: a soft draw of several, without replacement."""

    noise: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        layers = [
            layer
            for n_inputs in (size, 4 * size)
            for layer in (nn.Dropout(0.5), nn.Linear(n_inputs, 4 * size), nn.BatchNorm1d(4 * size), nn.ReLU())
        ]
        self.scorer = nn.Sequential(*layers, nn.Linear(4 * size, size))
        self.register_buffer("noise", _gumbel(torch.empty(int(_SHARE_KEPT * size), _DRAWS, 1, size)))

    def forward(self, codes: Tensor) -> Tensor:
        """The masked codes. Out of training they are (draw, row, dimension), under the stored noise."""
        scores = self.scorer(codes.detach().flatten(0, -2)).view(codes.shape)
        mask = barred = torch.zeros_like(scores)
        for noise in (
            _gumbel(scores.new_empty(len(self.noise), *scores.shape)) if self.training else self.noise
        ):
            drawn = ((scores + noise) / _MASK_TEMPERATURE - barred).softmax(dim=-1)
            mask = torch.maximum(mask, drawn)
            barred = barred + 1e4 * F.one_hot(drawn.argmax(dim=-1), scores.shape[-1])
        return mask * codes


def _gumbel(like: Tensor) -> Tensor:
    return -(-like.uniform_(1e-6, 1 - 1e-6).log()).log()


def dependence(first: Normal, second: Normal) -> Tensor:
    """The mutual information of two codes (stage, sequence, dimension) in each stage, from one batch."""
    a, b = (
        Normal(one.mean[:, None], one.stddev[:, None], False).log_prob(one.rsample()[:, :, None]).sum(dim=3)
        for one in (first, second)
    )
    joint, of_first, of_second = (one.logsumexp(dim=2) - math.log(one.shape[2]) for one in (a + b, a, b))
    return (joint - of_first - of_second).mean(dim=1)


def contrast(anchors: Tensor, anchor_y: Tensor, candidates: Tensor, candidate_y: Tensor) -> Tensor:
    """For each stage, the cost of picking each classmate from among itself and the other classes' rows."""
    similarity = anchors @ candidates.transpose(1, 2) / _SIMILARITY_TEMPERATURE
    similarity = similarity - similarity.detach().amax(dim=2, keepdim=True)
    same = anchor_y[:, :, None] == candidate_y[:, None]
    positive = same & ~torch.eye(same.shape[1], dtype=torch.bool, device=same.device)
    negatives = (similarity.exp() * ~same).sum(dim=2, keepdim=True)
    costs = (similarity.exp() + negatives + 1e-6).log() - similarity
    return ((costs * positive).sum(dim=2) / positive.sum(dim=2).clamp(min=1)).mean(dim=1)


class MaskedAutoencoder(Autoencoder):
    """LSSAE's parts, whose classifier takes both Gaussian codes, each through a mask.

    Attributes:
        bank: (hidden or cell, draw, unit) the states in which the latest training sequences ended.
    """

    bank: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint, "categorical", dynamic_lr_ratio=1.0)
        size = blueprint.code_size
        self.static_mask, self.dynamic_mask = Mask(size), Mask(size)
        self.dynamic_head = nn.Linear(size, blueprint.n_classes, bias=False)
        self.register_buffer("bank", torch.zeros(2, _DRAWS, self.covariate.posterior_lstm.hidden_size))

    def terms(self, batch: Sequences, alpha: float = 0.0) -> dict[str, Tensor]:
        assert self.concept and self.concept_head
        x, y, seen, weight, code = batch.x, batch.y, batch.seen, batch.weight, self.covariate
        hidden, state = code.posterior_lstm(self._on_every_stage(self.covariate_encoder(x), seen))
        self.bank = torch.cat([torch.cat(state).detach(), self.bank], dim=1)[:, :_DRAWS]
        posterior = code.posterior_head(hidden)
        static, dynamic, path = (
            gaussian(self.static_encoder(x)),
            gaussian(posterior[seen]),
            code.draw(posterior),
        )
        codes = static.rsample(), path[seen]
        concept = self.concept(self._on_every_stage(F.one_hot(y, self.blueprint.n_classes).to(x), seen))
        logits = self._logits(*codes) + self.concept_head(concept.codes[seen])
        errors = self.reconstruction_scale * reconstruction_error(self.decoder, torch.cat(codes, dim=2), x)
        of_rows = errors + kl_divergence(static, standard_normal(x)).sum(dim=2)
        of_paths = (
            code.family.divergence(posterior, code.prior(path)).mean() + self.concept.divergence(concept) / 2
        )
        # On detached means, so that these terms train the masks alone.
        kept, moving = self.static_mask(static.mean.detach()), self.dynamic_mask(dynamic.mean.detach())
        across, within = contrast(kept[:-1], y[:-1], kept[1:], y[1:]), contrast(moving, y, kept.detach(), y)
        return {
            "classification": weight @ self.risk_per_period(logits, y),
            "autoencoder": weight @ of_rows.mean(dim=1) + of_paths,
            "dependence": weight @ dependence(static, dynamic),
            "contrast": weight[1:] @ across + weight @ within,
        }

    def _logits(self, static: Tensor, dynamic: Tensor) -> Tensor:
        return self.head(self.static_mask(static)) + self.dynamic_head(self.dynamic_mask(dynamic))

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        """The dynamic code is one step on from the bank, whatever the period."""
        assert self.concept and self.concept_head
        evidence, stage = self.covariate_encoder(x).repeat(_DRAWS, 1)[None], self.stages.of(period)
        state = self.bank.repeat_interleave(len(x), dim=1).split(1)
        outputs = self.covariate.posterior_head(self.covariate.posterior_lstm(evidence, state)[0])
        logits = self._logits(self.embed(x, period), gaussian(outputs).mean.view(_DRAWS, len(x), -1))
        shares = self.concept.forecast(int(stage.max()) + 1, _PATHS).mean(dim=1)
        return (logits + self.concept_head(shares[stage])).log_softmax(dim=2).logsumexp(dim=0)


@dataclass(kw_only=True)
class SYNC(SequenceMethod):
    """LSSAE whose classifier also takes the dynamic code, with learned masks on both (He et al., 2025).

    As in LSSAE, a period's number reaches the classifier only as a bias on each class.

    Attributes:
        autoencoder_weight: of the reconstruction and the divergences, against the cross-entropy.
        dependence_weight: of the mutual information of the static and the dynamic code.
        contrast_weight: of the two terms that train the masks.
    """

    name = "sync"

    autoencoder_weight: Weight = tunable(0.005, LogUniform(0.001, 0.05))
    dependence_weight: Weight = tunable(0.005, LogUniform(0.001, 1))
    contrast_weight: Weight = tunable(0.001, LogUniform(0.001, 0.02))

    def build(self, blueprint: Blueprint) -> MaskedAutoencoder:
        return MaskedAutoencoder(blueprint)

    def loss(self, net: MaskedAutoencoder, batch: Sequences) -> Tensor:
        terms = net.terms(batch)
        return (
            terms["classification"]
            + self.autoencoder_weight * terms["autoencoder"]
            + self.dependence_weight * terms["dependence"]
            + self.contrast_weight * terms["contrast"]
        )
