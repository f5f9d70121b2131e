"""What moves: the class shares, the inputs, each class's inputs, or the rule from inputs to label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from driftwise.drift.diagnosis.timeline import Timeline, standardize, with_products
from driftwise.drift.maps.concept import shares_vary
from driftwise.drift.moments import group_means

_SHUFFLES = 600
# A statistic this many deviations above the first shuffles needs no more of them.
_FIRST_SHUFFLES, _BEYOND_DOUBT = 40, 12
_COLUMN_FALSE_ALARMS = 0.01
_ROWS_A_TREE = 2_500
_CATEGORIES_FOLLOWED = 8
_USUAL_DISTANCE = 0.2  # a little under the mean distance of evenly spread ranks from their middle
# A rule that is fitted imperfectly leaves some pattern in its errors whenever the inputs move.
_SMALLEST_RULE_CHANGE = 0.004  # of the variance of the label


@dataclass(frozen=True)
class Movement:
    """Which parts of the joint distribution differ between periods by more than sampling noise."""

    shares: bool
    inputs: bool
    classes: bool
    rule: bool

    @property
    def any(self) -> bool:
        return self.shares or self.inputs or self.classes


def find_movement(line: Timeline, rng: np.random.Generator) -> Movement:
    features, shares = with_products(line.z), shares_vary(line.data)
    inputs = inputs_vary(line, rng)
    classes = _varies(features, line.y, line, rng)
    # Still inputs with moving classes or shares can only mean a moving rule.
    rule = _rule_moves(line, rng) if inputs else classes or shares
    return Movement(shares, inputs, classes, rule)


def inputs_vary(line: Timeline, rng: np.random.Generator) -> bool:
    return _varies(with_products(line.z), np.zeros_like(line.y), line, rng)


def _varies(values: np.ndarray, group: np.ndarray, line: Timeline, rng: np.random.Generator) -> bool:
    """Whether the means of `values` differ between blocks more than under any shuffle within groups."""
    order = np.argsort(group, kind="stable")
    block, group = line.block[order], group[order]
    parts = [standardize(values[order[group == k]]) for k in np.unique(group)]
    scaled = np.concatenate(parts, dtype=np.float32)
    shape = (int(group.max()) + 1, len(line))
    sizes = np.bincount(group * len(line) + block, minlength=np.prod(shape)).reshape(shape)
    fitted = np.vander(standardize(line.starts), 3)
    smooth = np.stack([np.linalg.qr(np.sqrt(row)[:, None] * fitted)[0].T for row in sizes])
    ones, pointers = np.ones(len(group), np.float32), np.arange(len(group) + 1)

    def statistics(block: np.ndarray) -> np.ndarray:
        """Sensitive in turn to broad change, slow change, and both again in one feature of many."""
        members = sparse.csc_array((ones, group * len(line) + block, pointers), (sizes.size, len(group)))
        scores = (members @ scaled).reshape(*shape, -1) / np.sqrt(np.maximum(sizes, 1))[:, :, None]
        rough, slow = (scores**2).sum(axis=(0, 1)), ((smooth @ scores) ** 2).sum(axis=(0, 1))
        return np.array([rough.sum(), slow.sum(), rough.max(), slow.max()])

    observed = statistics(block)
    unbeaten = observed > 0
    members = [block[group == k] for k in np.unique(group)]
    shuffled: list[np.ndarray] = []
    while unbeaten.any() and len(shuffled) < _SHUFFLES:
        shuffled.append(statistics(np.concatenate([rng.permutation(own) for own in members])))
        unbeaten &= observed > shuffled[-1]
        if len(shuffled) == _FIRST_SHUFFLES and any(
            observed > np.mean(shuffled, axis=0) + _BEYOND_DOUBT * np.std(shuffled, axis=0)
        ):
            break
    return bool(unbeaten.any())


def _rule_moves(line: Timeline, rng: np.random.Generator) -> bool:
    """Whether one rule for all periods errs in ways that depend on the period."""
    if line.n_classes < 2:
        return False
    errors = np.eye(line.n_classes)[line.y] - _timeless_proba(line, rng)
    inputs = np.hstack([np.ones((len(line.z), 1)), line.z])
    everyone = np.zeros_like(line.y)
    for k in range(1 if line.n_classes == 2 else min(line.n_classes, 3)):
        patterns = errors[:, [k]] * inputs
        size = _explained(patterns, line.block)[0] * patterns.var(axis=0) / (line.y == k).var()
        if size.max() > _SMALLEST_RULE_CHANGE and _varies(patterns, everyone, line, rng):
            return True
    return False


def _timeless_proba(line: Timeline, rng: np.random.Generator) -> np.ndarray:
    """Out-of-bag probabilities from a forest, whose bias at the edges a linear model then removes."""
    forest = ExtraTreesClassifier(
        60,
        min_samples_leaf=5,
        max_features=min(line.z.shape[1], 12),
        bootstrap=True,
        max_samples=min(_ROWS_A_TREE, len(line.y)),
        oob_score=True,
        random_state=int(rng.integers(2**31)),
    ).fit(line.z, line.y)
    inputs = np.hstack([np.log(forest.oob_decision_function_ + 0.01), line.z])
    return LogisticRegression(solver="newton-cg", tol=1e-3).fit(inputs, line.y).predict_proba(inputs)


def column_movement(line: Timeline, categories: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """How far each column moves, the furthest first.

    `movement` is the spread of its period means beyond sampling noise, as a share of its whole spread;
    `within_classes` is the same inside each class. `means` follows the aspect `shown` through the blocks:
    one series, or one for each of the two commonest classes if they move differently. An input that makes
    several columns, as a text does, is shown by the one that moves furthest.
    """
    rows = []
    level = _COLUMN_FALSE_ALARMS / max(1, len(line.data.columns)) / 2
    for column, values in zip(line.data.columns, line.data.x.T, strict=True):
        aspects = _aspects(values.astype(np.float64), categories.get(column.name, range(column.n_categories)))
        # Ranks, so that a few wild values cannot pass for movement.
        ranks = pd.DataFrame(aspects).rank(pct=True).fillna(0.5).to_numpy()
        overall, p_overall = _explained(ranks, line.block)
        within, p_within = _explained(ranks, line.block, line.y)
        overall, within = (
            np.minimum(share, _rows_affected(ranks, line.block, group) ** 2)
            for share, group in ((overall, 0 * line.y), (within, line.y))
        )
        shown = list(aspects)[int(np.maximum(overall, within).argmax())]
        rows.append(
            {
                "column": column.input_name,
                "moves": bool(min(p_overall.min(), p_within.min()) < level / len(aspects)),
                "movement": float(np.sqrt(overall.max())),
                "within_classes": float(np.sqrt(within.max())),
                "shown": f"{column.name}, {shown}" if column.source else shown,
                "means": _means(aspects[shown], line, by_class=within.max() > 2 * overall.max()),
            }
        )
    table = pd.DataFrame(rows, columns=["column", "moves", "movement", "within_classes", "shown", "means"])
    furthest = table[["movement", "within_classes"]].max(axis=1) + table["moves"]
    return table.iloc[np.argsort(-furthest.to_numpy(float), kind="stable")].drop_duplicates(
        "column", ignore_index=True
    )


def _rows_affected(ranks: np.ndarray, block: np.ndarray, group: np.ndarray) -> np.ndarray:
    """How far the average row's block lies from the rest of its group, on the scale of `movement`.

    Twenty odd rows may hold all of a rare aspect's variance, and are still only twenty rows.
    """
    cells = (np.unique(key, return_inverse=True)[1] for key in (group * (block.max() + 1) + block, group))
    own, usual = (group_means(ranks, cell, np.ones(len(cell)))[cell] for cell in cells)
    return abs(own - usual).mean(axis=0) / _USUAL_DISTANCE


def _means(values: np.ndarray, line: Timeline, by_class: bool) -> list[list[float]]:
    groups = [line.y == k for k in range(min(2, line.n_classes))] if by_class else [line.y >= 0]
    means = (pd.Series(values).where(rows).groupby(line.block).mean() for rows in groups)
    return [series.tolist() for series in means]


def _aspects(values: np.ndarray, categories: Sequence[object]) -> dict[str, np.ndarray]:
    missing = np.isnan(values)
    if categories:
        commonest = categories[:_CATEGORIES_FOLLOWED]
        aspects = {f"share of {name}": 1.0 * (values == code) for code, name in enumerate(commonest)}
    else:
        middle = 0.0 if missing.all() else np.nanmedian(values)
        aspects = {"mean": values, "distance from the median": np.abs(values - middle)}
    return aspects | ({"share missing": 1.0 * missing} if missing.any() else {})


def _explained(
    values: np.ndarray, block: np.ndarray, group: np.ndarray | int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The share of each column's variance within groups that the block explains (ω²), and its p-value."""
    groups = np.zeros_like(block) + group
    total, n_groups = _squares_within(values, groups)
    within, n_cells = _squares_within(values, groups * (block.max() + 1) + block)
    between_df, within_df = max(1, n_cells - n_groups), max(1, len(values) - n_cells)
    noise = np.maximum(within / within_df, 1e-12)
    share = (total - within - between_df * noise) / (total + noise)
    return share.clip(0, 1), stats.f.sf((total - within) / between_df / noise, between_df, within_df)


def _squares_within(values: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, int]:
    cells, index = np.unique(cell, return_inverse=True)
    return ((values - group_means(values, index, np.ones(len(index)))[index]) ** 2).sum(axis=0), len(cells)
