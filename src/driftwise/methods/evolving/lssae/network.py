"""The seven parts of the paper's figure 2."""

import math
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import kl_divergence

from driftwise.methods.evolving.lssae.dynamics import CategoricalCodes, DynamicCode, GaussianCodes
from driftwise.nn import Blueprint, Network
from driftwise.nn.encoders import thumbnail_mlp
from driftwise.nn.losses import gaussian, reconstruction_error, standard_normal
from driftwise.nn.stages import Sequences, Stages

Prior = Literal["categorical", "gaussian", "uniform", "none"]

_PATHS_AVERAGED = 64
# Doubling λ1 leaves the drift to z^w. Beside hundreds of pixels the label needs far more weight, and so
# does the divergence of z^v, which would otherwise pass the label on.
_IMAGE_SCALES = {"kl_static": 2.0, "kl_concept": 4000.0, "classification": 200.0}


class Autoencoder(Network):
    """A static code z^c, a covariate code z^w for how inputs drift, and a concept code z^v for labels."""

    def __init__(self, blueprint: Blueprint, prior: Prior, dynamic_lr_ratio: float) -> None:
        super().__init__(blueprint)
        self.stages = Stages.spanning(blueprint.periods)
        self.dynamic_lr_ratio = dynamic_lr_ratio
        size, n_classes = blueprint.code_size, blueprint.n_classes
        hidden = 2 * size
        self.static_encoder = blueprint.encoder_to(2 * size)
        self.covariate_encoder = thumbnail_mlp(blueprint.shape) if blueprint.pooled else blueprint.encoder()
        self.covariate = DynamicCode(GaussianCodes(), self.covariate_encoder.n_features, size, hidden)
        self.concept = None
        if prior != "none":
            family = GaussianCodes() if prior == "gaussian" else CategoricalCodes()
            self.concept = DynamicCode(family, n_classes, n_classes, hidden, learned=prior != "uniform")
        self.decoder = blueprint.decoder(2 * size)
        # One linear classifier on (z^c, z^v), in two halves.
        self.head = nn.Linear(size, n_classes)
        self.concept_head = nn.Linear(n_classes, n_classes, bias=False) if self.concept else None

    def parameter_groups(self, lr: float) -> list[dict[str, Any]]:
        """On images z^w keeps the full rate, or z^c would take up the drift first."""
        parts: list[nn.Module] = [] if self.blueprint.pooled else [self.covariate_encoder, self.covariate]
        parts += [self.concept] if self.concept else []
        dynamic = [parameter for part in parts for parameter in part.parameters()]
        taken = set(dynamic)
        static = [parameter for parameter in self.parameters() if parameter not in taken]
        return [{"params": static, "lr": lr}, {"params": dynamic, "lr": lr * self.dynamic_lr_ratio}]

    @property
    def reconstruction_scale(self) -> float:
        """A sum over many input values swamps classification, so `compact` counts only so many of them."""
        if self.blueprint.preset == "paper":
            return 1.0
        return min(1.0, (28 * 28 if self.blueprint.images else 4) / math.prod(self.blueprint.shape))

    def scale(self, term: str) -> float:
        """The factor on a term's weight that suits this kind of input."""
        return _IMAGE_SCALES.get(term, 1.0) if self.blueprint.pooled else 1.0

    def terms(self, batch: Sequences, alpha: float) -> dict[str, Tensor]:
        """The unweighted terms of equations 5, 7 and 8, each averaged over stages and sequences."""
        static = gaussian(self.static_encoder(batch.x))
        static_codes = static.rsample()
        covariate = self.covariate(self._on_every_stage(self.covariate_encoder(batch.x), batch.seen))
        codes = torch.cat([static_codes, covariate.codes[batch.seen]], dim=2)
        terms = {
            "reconstruction": batch.weight @ reconstruction_error(self.decoder, codes, batch.x).mean(dim=1),
            "kl_static": batch.weight
            @ kl_divergence(static, standard_normal(batch.x)).sum(dim=2).mean(dim=1),
            "kl_covariate": self.covariate.divergence(covariate),
            "roughness": self.covariate.roughness(covariate, alpha),
        }
        logits = self.head(static_codes)
        if self.concept and self.concept_head:
            labels = F.one_hot(batch.y, self.blueprint.n_classes).to(logits)
            concept = self.concept(self._on_every_stage(labels, batch.seen))
            logits = logits + self.concept_head(concept.codes[batch.seen])
            terms["kl_concept"] = self.concept.divergence(concept)
            terms["roughness"] = terms["roughness"] + self.concept.roughness(concept, alpha)
        return terms | {"classification": batch.weight @ self.risk_per_period(logits, batch.y)}

    def _on_every_stage(self, evidence: Tensor, seen: Tensor) -> Tensor:
        """A stage without rows gives no evidence, but the recurrences still take a step over it."""
        if len(seen) == self.stages.count:
            return evidence
        return evidence.new_zeros(self.stages.count, *evidence.shape[1:]).index_copy(0, seen, evidence)

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        return gaussian(self.static_encoder(x)).mean

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        """Log probabilities from the mean z^c, averaged over the prior's z^v of each row's period."""
        logits = self.head(self.embed(x, period))
        if not (self.concept and self.concept_head):
            return logits
        stage = self.stages.of(period)
        offsets = self.concept_head(self.concept.forecast(int(stage.max()) + 1, _PATHS_AVERAGED))
        return (logits[:, None] + offsets[stage]).log_softmax(dim=2).logsumexp(dim=1)

    def reconstruct(self, x: Tensor, period: Tensor) -> Tensor:
        """Decode each row's mean codes. Its z^w is read from a sequence that shows the row at every stage."""
        stage = self.stages.of(period)
        evidence = self.covariate_encoder(x).expand(int(stage.max()) + 1, -1, -1)
        posterior = self.covariate.posterior(evidence)[stage, torch.arange(len(x))]
        return self.decoder(torch.cat([self.embed(x, period), gaussian(posterior).mean], dim=1))
