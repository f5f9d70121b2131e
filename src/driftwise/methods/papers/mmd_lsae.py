from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from driftwise.methods.limits import LogUniform, Positive, Uniform, Weight, tunable
from driftwise.methods.papers.lssae_network import Autoencoder, DynamicCode
from driftwise.methods.papers.staged import SequenceMethod
from driftwise.nn import Blueprint
from driftwise.nn.losses import POWERS_OF_TEN, mean_discrepancy, reconstruction_error
from driftwise.nn.stages import Sequences

_POWERS_OF_TWO = (1.0, 2.0, 4.0, 8.0, 16.0)
# The authors' terms scale with their 24 rows a period. That balance is kept at any batch size.
_AUTHORS_BATCH = 24
# The kernel's cost is quadratic in the rows.
_MOST_CODES_COMPARED = 64


class DeterministicAutoencoder(Autoencoder):
    """LSSAE's parts, with codes that are not sampled, and a static code that is read across the periods."""

    def __init__(self, blueprint: Blueprint, dynamic_lr_ratio: float) -> None:
        super().__init__(blueprint, "categorical", dynamic_lr_ratio)
        size = blueprint.code_size
        self.static_lstm = nn.LSTM(2 * size, size, bidirectional=True)
        self.static_head = nn.Linear(2 * size, size)

    def static_codes(self, x: Tensor) -> Tensor:
        """z^c of (stage, sequence, ...). The LSTM adds to each row's own features."""
        features = self.static_encoder(x)
        return self.static_head(features + self.static_lstm(features)[0])

    def dynamic_codes(self, code: DynamicCode, evidence: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """The codes of the stages that have rows, and as many samples of their prior."""
        outputs = code.posterior(self._on_every_stage(evidence, seen))
        codes = code.family.parameters(outputs)[..., : code.size]
        return codes[seen], code.draw(code.prior(codes))[seen]

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        return self.static_codes(x[None])[0]  # each row is a sequence of its own


@dataclass(kw_only=True)
class MMDLSAE(SequenceMethod):
    """LSSAE with deterministic codes, held to their priors by MMD in place of KL (Qin et al., 2023).

    As in LSSAE, time reaches the classifier only as a bias on each class.

    Attributes:
        mmd_static, mmd_covariate, mmd_concept: the weights of the discrepancies of z^c, z^w and z^v.
        label_noise: the deviation of the noise on the one-hot labels that z^v is read from.
        dynamic_lr_ratio: the learning rate of the dynamic parts, as a share of `lr`.
    """

    name = "mmd-lsae"

    mmd_static: Weight = tunable(5.0, LogUniform(1, 100))
    mmd_covariate: Weight = tunable(1.0, LogUniform(1, 100))
    mmd_concept: Weight = tunable(1.0, LogUniform(1, 100))
    classification_weight: Positive = tunable(100.0, LogUniform(30, 300))
    label_noise: Weight = tunable(0.5, Uniform(0.3, 1))
    dynamic_lr_ratio: Positive = 0.1

    def build(self, blueprint: Blueprint) -> DeterministicAutoencoder:
        return DeterministicAutoencoder(blueprint, self.dynamic_lr_ratio)

    def loss(self, net: DeterministicAutoencoder, batch: Sequences) -> Tensor:
        assert net.concept and net.concept_head
        labels = F.one_hot(batch.y, net.blueprint.n_classes).to(batch.x)
        noisy_labels = labels + self.label_noise * torch.randn_like(labels)
        static = net.static_codes(batch.x)
        covariate, covariate_prior = net.dynamic_codes(
            net.covariate, net.covariate_encoder(batch.x), batch.seen
        )
        concept, concept_prior = net.dynamic_codes(net.concept, noisy_labels, batch.seen)

        errors = reconstruction_error(net.decoder, torch.cat([static, covariate], dim=2), batch.x).mean(dim=1)
        risks = net.risk_per_period(net.head(static) + net.concept_head(concept), batch.y)
        discrepancy = (
            self.mmd_static * pooled_discrepancy(static, torch.randn_like(static), _POWERS_OF_TWO)
            + self.mmd_covariate * pooled_discrepancy(covariate, covariate_prior, _POWERS_OF_TWO)
            + self.mmd_concept * pooled_discrepancy(concept, concept_prior, POWERS_OF_TEN)
        )
        error_weight = net.reconstruction_scale * (1 if net.blueprint.images else _AUTHORS_BATCH)
        fit = batch.weight @ (error_weight * errors + self.classification_weight * risks)
        return fit + discrepancy / _AUTHORS_BATCH


def pooled_discrepancy(codes: Tensor, prior: Tensor, precisions: tuple[float, ...]) -> Tensor:
    """Between codes (stage, sequence, dimension) and samples of their prior, with all stages pooled."""
    n_sequences = max(1, _MOST_CODES_COMPARED // len(codes))
    return mean_discrepancy(torch.stack([codes, prior])[:, :, :n_sequences].flatten(1, 2), precisions)
