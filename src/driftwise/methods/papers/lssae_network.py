"""LSSAE's network: the dynamic codes, and the seven parts of the paper's figure 2."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Categorical, kl_divergence

from driftwise.nn import Blueprint, Network
from driftwise.nn.architectures import thumbnail_mlp
from driftwise.nn.losses import gaussian, reconstruction_error, standard_normal
from driftwise.nn.stages import Sequences, Stages

_EDGE = 1e-6
Prior = Literal["categorical", "gaussian", "uniform", "none"]

_PATHS_AVERAGED = 64
# Doubling λ1 leaves the drift to z^w. Beside hundreds of pixels the label needs far more weight, and so
# does the divergence of z^v, which would otherwise pass the label on.
_IMAGE_SCALES = {"kl_static": 2.0, "kl_concept": 4000.0, "classification": 200.0}


class GaussianCodes:
    """Outputs are means and scales."""

    outputs_per_dimension = 2

    def sample(self, outputs: Tensor, uniform: Tensor) -> Tensor:
        return gaussian(outputs).icdf(uniform)

    def divergence(self, posterior: Tensor, prior: Tensor) -> Tensor:
        return kl_divergence(gaussian(posterior), gaussian(prior)).sum(dim=-1)

    def parameters(self, outputs: Tensor) -> Tensor:
        normal = gaussian(outputs)
        return torch.cat([normal.mean, normal.stddev], dim=-1)


class CategoricalCodes:
    """Outputs are logits, and a sample is a Gumbel-softmax at temperature 1."""

    outputs_per_dimension = 1

    def sample(self, outputs: Tensor, uniform: Tensor) -> Tensor:
        return (outputs - (-uniform.log()).log()).softmax(dim=-1)

    def divergence(self, posterior: Tensor, prior: Tensor) -> Tensor:
        return kl_divergence(
            *(Categorical(logits=logits, validate_args=False) for logits in (posterior, prior))
        )

    def parameters(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=-1)


@dataclass(frozen=True)
class Inferred:
    """A sample of the codes (stage, sequence, dimension), and the posterior and prior outputs behind it."""

    codes: Tensor
    posterior: Tensor
    prior: Tensor


class DynamicCode(nn.Module):
    """q(z_t | z_<t, evidence_t) and p(z_t | z_<t). A prior that is not learned gives uniform logits."""

    def __init__(
        self,
        family: GaussianCodes | CategoricalCodes,
        n_inputs: int,
        size: int,
        hidden: int,
        learned: bool = True,
    ) -> None:
        super().__init__()
        self.family, self.size, self.learned = family, size, learned
        self.n_outputs = size * family.outputs_per_dimension
        self.posterior_lstm = nn.LSTM(n_inputs, hidden)
        self.posterior_head = nn.Linear(hidden, self.n_outputs)
        if learned:
            self.prior_lstm = nn.LSTM(size, hidden)
            self.prior_head = nn.Linear(hidden, self.n_outputs)

    def forward(self, evidence: Tensor) -> Inferred:
        posterior = self.posterior(evidence)
        codes = self.draw(posterior)
        return Inferred(codes, posterior, self.prior(codes))

    def draw(self, outputs: Tensor) -> Tensor:
        uniform = torch.empty_like(outputs[..., : self.size]).uniform_(_EDGE, 1 - _EDGE)
        return self.family.sample(outputs, uniform)

    def prior(self, codes: Tensor) -> Tensor:
        """The prior's outputs at each stage, given the codes before it."""
        return self._prior(F.pad(codes[:-1], (0, 0, 0, 0, 1, 0)))[0]  # z_0 = 0

    def posterior(self, evidence: Tensor) -> Tensor:
        return self.posterior_head(self.posterior_lstm(evidence)[0])

    def divergence(self, inferred: Inferred) -> Tensor:
        """The KL divergence of the posterior from the prior, averaged over stages and sequences."""
        return self.family.divergence(inferred.posterior, inferred.prior).mean()

    def roughness(self, inferred: Inferred, alpha: float) -> Tensor:
        """How far beyond `alpha` the posterior's parameters move from one stage to the next, on average."""
        distances = self.family.parameters(inferred.posterior).diff(dim=0).abs().mean(dim=-1)
        return F.relu(distances - alpha).mean()

    def forecast(self, n_stages: int, n_paths: int, seed: int = 0) -> Tensor:
        """Paths (stage, path, dimension) drawn from the prior. Asking for more stages only extends them.

        The noise of each stage covers its range evenly, so that a mean over the paths is close to exact.
        """
        rng = np.random.default_rng(seed)
        evenly = np.tile((np.arange(n_paths) + 0.5) / n_paths, (self.size, 1)).T
        codes, state = [self.posterior_head.weight.new_zeros(1, n_paths, self.size)], None
        for _ in range(n_stages):
            outputs, state = self._prior(codes[-1], state)
            uniform = torch.from_numpy(rng.permuted(evenly, axis=0).astype(np.float32)).to(outputs)
            codes.append(self.family.sample(outputs, uniform))
        return torch.cat(codes[1:])

    def _prior(self, earlier: Tensor, state: object = None) -> tuple[Tensor, object]:
        if not self.learned:
            return earlier.new_zeros(*earlier.shape[:2], self.n_outputs), None
        hidden, state = self.prior_lstm(earlier, state)
        return self.prior_head(hidden), state


def straight_on(path: Tensor, n_stages: int) -> Tensor:
    """A path (stage, ...) of two stages or more, extended to `n_stages` at the pace of its newest third.

    An LSTM settles soon after the last stage that it was trained on, which would stop the drift there.
    """
    back = max(1, len(path) // 3)
    pace = (path[-1] - path[-1 - back]) / back
    return torch.stack([*path, *(path[-1] + ahead * pace for ahead in range(1, n_stages - len(path) + 1))])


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
