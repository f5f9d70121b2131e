from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier

from driftwise.data.domains import Column, Domains
from driftwise.errors import ModelFileError
from driftwise.methods import Context, RecentTrees, Trees
from driftwise.methods.tabular.boosting import Bins, extract_trees
from driftwise.tasks import Classification

COLUMNS = (Column("constant"), Column("size"), Column("colour", 9), Column("count"))


def mixed_table(n_classes, seed, colours=(0, 2, 3, 7)):
    rng = np.random.default_rng(seed)
    x = np.column_stack(
        [np.ones(900), rng.lognormal(size=900), rng.choice(colours, 900), rng.poisson(3, 900)]
    )
    y = (np.log(x[:, 1]) + x[:, 2] % 3 + x[:, 3] / 2 + rng.normal(size=900)).astype(int) % n_classes
    x[rng.random(x.shape) < [0, 0.1, 0.1, 0]] = np.nan
    return replace(Domains.from_arrays(x, y, np.arange(900) // 100), columns=COLUMNS)


@pytest.mark.parametrize(
    ("n_classes", "leaves", "rounds"), [(2, 31, 12), (4, 31, 40), (2, 100, 5), (3, 2, 3)]
)
def test_the_stored_form_predicts_as_the_live_booster_does(n_classes, leaves, rounds):
    past, future = mixed_table(n_classes, 0), mixed_table(n_classes, 1, colours=range(9))
    future.x[::7, 3] = np.nan
    bins = Bins.fit(past)
    booster = HistGradientBoostingClassifier(
        max_iter=rounds, max_leaf_nodes=leaves, min_samples_leaf=3, categorical_features=[0]
    )
    booster.fit(bins.apply(past.x), past.y)
    trees = extract_trees(Classification(n_classes), booster, bins, rounds)
    assert (trees.category_set >= 0).any() or leaves == 2
    np.testing.assert_allclose(
        softmax(trees.raw(future.x), axis=1), booster.predict_proba(bins.apply(future.x)), atol=1e-12
    )


@pytest.mark.parametrize(
    ("field", "value"),
    [("left", 10**6), ("right", -1), ("left", 0), ("column", 4), ("value", np.inf)],
)
def test_trees_that_would_read_out_of_bounds_or_loop_are_refused(field, value):
    trees = Trees(n_trees=2).fit(mixed_table(2, 0), Context()).trees_
    forged = getattr(trees, field).copy()
    forged[0] = value
    with pytest.raises(ModelFileError):
        replace(trees, **{field: forged})


def test_a_class_that_the_past_lacks_keeps_its_column():
    data = mixed_table(3, 0)
    proba = Trees(n_trees=5).fit(data.take(data.y != 1), Context()).predict_raw(data)
    assert proba.shape == (900, 3) and proba[:, 1].max() < 1e-4 and proba[:, 2].max() > 0.5


def test_recent_trees_follow_a_reversed_rule_that_plain_trees_miss(accuracy):
    x, period = np.random.default_rng(0).normal(size=(2200, 2)), np.arange(2200) // 100
    past, future = Domains.from_arrays(x, (x[:, 0] > 0) ^ (period >= 14), period).split(19)
    recent = RecentTrees().fit(past, Context())
    assert recent.chosen_["half_life"] < 3
    assert accuracy(recent, future) > 0.95 > 0.2 > accuracy(Trees().fit(past, Context()), future)
