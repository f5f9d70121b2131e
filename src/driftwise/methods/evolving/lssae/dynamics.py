"""A dynamic code: its recurrent posterior, its LSTM prior, and the distributions that they give."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Categorical, kl_divergence

from driftwise.nn.losses import gaussian

_EDGE = 1e-6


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
