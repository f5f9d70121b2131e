"""DPNets and ProtoNet: a row is classified by its squared distance to each class's prototype."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from driftwise.data.domains import Domains
from driftwise.methods.limits import Count
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Network
from driftwise.nn.batches import ClassGroups, Feed, spread_draw
from driftwise.nn.inputs import map_rows
from driftwise.nn.presets import Plan

_RULED_OUT = -1e30
_FEWEST_ROWS_IN_A_PROTOTYPE = 5
_MOST_ROWS_IN_THE_NEWEST = 1000
_MOST_ROWS_IN_OLDER_ONES = 50
# A period's class shares count as much as the overall shares when it has this many rows a class.
_ROWS_TO_TRUST_SHARES = 10


@dataclass(frozen=True, kw_only=True)
class Episodes:
    """A few rows of each class to make prototypes from, and a few to classify by them.

    Rows are (episode, class, row, ...), and `present` says which classes have rows at all.
    """

    support: Tensor
    query: Tensor
    present: Tensor


class EpisodeSampler:
    """Draws supports from one period and queries from the period `lag` later, where both have rows.

    A class that a period lacks is drawn from its latest earlier period, or else from its first. Classes
    that come in bursts would otherwise never be told apart.
    """

    def __init__(self, feed: Feed, lag: int, n_episodes: int, rows_per_class: int) -> None:
        self.feed, self.n_episodes, self.rows_per_class = feed, n_episodes, rows_per_class
        periods, self.groups = class_groups(feed.data)
        earlier = np.flatnonzero(np.isin(periods + lag, periods))
        later = np.searchsorted(periods, periods[earlier] + lag)
        self.cells = self.groups.borrowed[[earlier, later]]
        self.weights = self.groups.weights[self.groups.cells[[earlier, later]]].sum(axis=2).min(axis=0)
        self.present = feed.tensor(self.groups.sizes[self.groups.borrowed[0]] > 0)

    def draw(self, step: int) -> Episodes:
        cells = self.cells[:, spread_draw(self.weights, self.n_episodes, self.feed.rng)]
        support, query = self.feed.read(self.groups.draw(cells, self.rows_per_class, self.feed.rng))
        return Episodes(support=support, query=query, present=self.present)


def class_groups(data: Domains) -> tuple[np.ndarray, ClassGroups]:
    periods, slot = np.unique(data.period, return_inverse=True)
    return periods, ClassGroups(slot, len(periods), data)


class PrototypeNetwork(Network):
    """Encoders, and every period's prototypes. Those of period t classify the rows of period t + `lag`."""

    prototypes: Tensor
    log_shares: Tensor

    def __init__(self, blueprint: Blueprint, lag: int) -> None:
        super().__init__(blueprint)
        self.lag = lag
        self.encoder = blueprint.encoder()
        self.support_encoder = blueprint.encoder() if lag else None
        # Distances between convolutional features start large, and Adam shrinks them by killing units.
        self.scale = 0.25 if blueprint.kind in ("mnist", "resnet18") else 1.0
        cells = (len(blueprint.periods), blueprint.n_classes)
        self.register_buffer("prototypes", torch.zeros(*cells, self.encoder.n_features))
        self.register_buffer("log_shares", torch.zeros(cells))

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        return self.embed_query(x)

    def embed_query(self, x: Tensor) -> Tensor:
        return self.scale * self.encoder(x)

    def embed_support(self, x: Tensor) -> Tensor:
        return self.scale * (self.support_encoder or self.encoder)(x)

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        features, slots = self.embed_query(x), self.slot(period - self.lag)
        logits = self.log_shares[slots]
        for slot in slots.unique():
            logits[slots == slot] += closeness(features[slots == slot], self.prototypes[slot])
        return logits


def closeness(features: Tensor, prototypes: Tensor) -> Tensor:
    """Minus the squared distance (..., row, class), up to a constant in each row that a softmax ignores."""
    return 2 * features @ prototypes.mT - prototypes.square().sum(dim=-1).unsqueeze(-2)


@dataclass(kw_only=True)
class PrototypeMethod(NeuralMethod):
    """Trains on episodes with as many rows of each class, in steps of as many rows as other methods take.

    Attributes:
        shots: support rows, and query rows, of each class in an episode; by default from 2 to 10.
        label_shift: episodes weigh classes equally, so weigh predictions by the newest class shares.
    """

    shots: Count | None = None
    label_shift: bool = True

    def lag(self, periods: np.ndarray) -> int:
        """How many periods a query comes after its support."""
        raise NotImplementedError

    def build(self, blueprint: Blueprint) -> PrototypeNetwork:
        return PrototypeNetwork(blueprint, self.lag(blueprint.periods))

    def sampler(self, feed: Feed, plan: Plan) -> EpisodeSampler:
        rows_per_class = plan.rows_per_step // (2 * feed.data.n_classes)
        shots = self.shots or min(max(rows_per_class, 2), 10)
        return EpisodeSampler(feed, self.lag(feed.data.periods), max(1, rows_per_class // shots), shots)

    def loss(self, net: PrototypeNetwork, batch: Episodes) -> Tensor:
        prototypes = net.embed_support(batch.support).mean(dim=2)
        # Shaped (episode, class, row, prototype).
        logits = closeness(net.embed_query(batch.query), prototypes[:, None])
        log_proba = logits.masked_fill(~batch.present, _RULED_OUT).log_softmax(dim=3)
        risks = -log_proba.diagonal(dim1=1, dim2=3).mean(dim=1)
        return risks.where(batch.present, 0).sum() / batch.present.expand_as(risks).sum()

    def summarize(self, net: PrototypeNetwork, data: Domains) -> None:
        prototypes = self._prototypes(net, data)
        net.prototypes.copy_(torch.from_numpy(prototypes).float())
        shares = class_shares(data)
        log_shares = np.log(shares.clip(1e-30)) if self.label_shift else np.zeros_like(shares)
        net.log_shares.copy_(torch.from_numpy(np.where(shares > 0, log_shares, _RULED_OUT)).float())

    def _prototypes(self, net: PrototypeNetwork, data: Domains) -> np.ndarray:
        """Class means (period, class, feature). A class with too few rows borrows from the periods before."""
        periods, groups = class_groups(data)
        cells = groups.cells
        sums, weights = np.zeros(net.prototypes.shape), np.zeros(cells.shape)
        for slot, row in enumerate(cells):
            most = _MOST_ROWS_IN_THE_NEWEST if slot >= len(periods) - 1 else _MOST_ROWS_IN_OLDER_ONES
            rows = data.take(np.concatenate([_thin(groups.members(cell), most) for cell in row]))
            features = map_rows(lambda x, _: net.embed_support(x), net, self.inputs_, rows)
            membership = (rows.y == np.arange(data.n_classes)[:, None]) * rows.weight
            sums[slot], weights[slot] = membership @ features, membership.sum(axis=1)
        own = sums / np.where(weights > 0, weights, 1)[..., None]
        trust = (groups.sizes[cells] / _FEWEST_ROWS_IN_A_PROTOTYPE).clip(max=1)[..., None]
        carried = own[(weights > 0).argmax(axis=0), np.arange(data.n_classes)]  # each class's first
        for slot in range(len(periods)):
            own[slot] = carried = trust[slot] * own[slot] + (1 - trust[slot]) * carried
        return own


def class_shares(data: Domains) -> np.ndarray:
    """Each period's class shares (period, class), drawn toward the overall ones where it has few rows."""
    periods, groups = class_groups(data)
    weights = groups.weights.reshape(len(periods), -1)
    n_rows = groups.sizes.reshape(weights.shape).sum(axis=1, keepdims=True)
    trust = n_rows / (n_rows + _ROWS_TO_TRUST_SHARES * data.n_classes)
    by_period, by_class = weights.sum(axis=1, keepdims=True), weights.sum(axis=0)
    return trust * weights / by_period + (1 - trust) * by_class / weights.sum()


def _thin(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


class DPNets(PrototypeMethod):
    """Learn to classify each period by prototypes made from the one before (Wang et al., 2022).

    One encoder embeds a period's rows as prototypes, and another embeds the next period's as queries, so the
    two learn one step of the drift between them. Every future period gets the newest period's prototypes:
    the model looks one step ahead, however long the horizon.
    """

    name = "dpnets"
    min_periods = 2

    def lag(self, periods: np.ndarray) -> int:
        """The commonest distance between periods that have rows. Pairs across a longer gap are left out."""
        distances, counts = np.unique(np.diff(periods), return_counts=True)
        return int(distances[counts.argmax()])

    def findings(self) -> list[str]:
        step = "one period" if self.net_.lag == 1 else f"{self.net_.lag} periods"
        return [*super().findings(), f"It looks {step} ahead; later periods get the same prototypes."]


class ProtoNet(PrototypeMethod):
    """Classify by the nearest class mean, with support and query from one period (Snell et al., 2017).

    It has one encoder. Future periods get the newest period's prototypes.
    """

    name = "protonet"

    def lag(self, periods: np.ndarray) -> int:
        return 0
