"""Methods that penalize a distance between the features of each two periods."""

from dataclasses import dataclass

from torch import Tensor

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch
from driftwise.nn.losses import mean_discrepancy


@dataclass(kw_only=True)
class _FeatureMatching(NeuralMethod):
    min_periods = 2

    penalty: Weight = tunable(1.0, LogUniform(0.1, 10))

    def mismatch(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        features = net.encoder(batch.x)
        return net.risk(net.head(features), batch.y) + self.penalty * self.mismatch(features)


class CORAL(_FeatureMatching):
    """Align the means and covariances of the features of each two periods (Sun and Saenko, 2016)."""

    name = "coral"
    tasks = EVERY_TASK

    def mismatch(self, features: Tensor) -> Tensor:
        return moment_mismatch(features)


class MMD(_FeatureMatching):
    """Penalize the maximum mean discrepancy between the features of each two periods (Li et al., 2018)."""

    name = "mmd"
    tasks = EVERY_TASK

    def mismatch(self, features: Tensor) -> Tensor:
        return mean_discrepancy(features)


def moment_mismatch(features: Tensor) -> Tensor:
    """The mean squared difference of means plus that of covariances, averaged over all pairs of periods.

    Over pairs, the mean of (a - b)² is twice the variance, which needs only each covariance's norm and the
    norm of their sum. The former equals that of the period's small Gram matrix.
    """
    n_periods, n_rows, n_features = features.shape
    means = features.mean(dim=1, keepdim=True)
    centred = (features - means) / (n_rows - 1) ** 0.5
    pooled = centred.flatten(0, 1)
    scatter = (centred @ centred.mT).square().sum() - (pooled.T @ pooled).square().sum() / n_periods
    return 2 * (means.var(dim=0).mean() + scatter / ((n_periods - 1) * n_features**2))
