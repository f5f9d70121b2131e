import numpy as np
import pandas as pd
import pytest

from driftwise import FitSettings
from driftwise.data.domains import Domains
from driftwise.methods import Context
from driftwise.methods.tabular.binning import Binning
from driftwise.methods.tabular.complete_trees import Splits
from driftwise.methods.tabular.random_cuts import best_cuts
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.model.fitting import encode


def encoded(y, **columns):
    frame = pd.DataFrame(columns | {"period": np.arange(len(y)) * 10 // len(y)})
    return encode(FitSettings(time="period", period=1), frame, y)[1].only("value")


@pytest.mark.parametrize("depth", [1, 3, 8])
def test_the_leaves_are_those_that_following_each_path_reaches(depth):
    rng, shape = np.random.default_rng(depth), (2**depth - 1, 5)
    cuts = np.uint64(2**64 - 1) << rng.integers(64, size=shape, dtype=np.uint64) << np.uint64(1)
    second = np.where(rng.random(shape) < 0.5, cuts, rng.integers(2**64, size=shape, dtype=np.uint64))
    feature, binned = rng.integers(4, size=shape), rng.integers(64, size=(4, 30), dtype=np.uint8)

    def followed(tree, row):
        place = 0
        for level in range(depth):
            node = 2**level - 1 + place
            place += 2**level * (int(second[node, tree]) >> int(binned[feature[node, tree], row]) & 1)
        return place

    expected = [[followed(tree, row) for row in range(30)] for tree in range(5)]
    assert Splits(feature, second).leaves(binned).tolist() == expected


def test_it_learns_a_product_of_a_number_and_many_categories_and_what_a_gap_means():
    rng = np.random.default_rng(0)
    x, town, gap = rng.normal(size=6000), rng.integers(40, size=6000), rng.random(6000) < 0.1
    y = gap | ((x > 0) == (town % 3 == 0))
    past, future = encoded(y, x=np.where(gap, np.nan, x), town=[f"t{at}" for at in town]).split(7)
    proba = RandomTrees().fit(past, Context()).predict_raw(future)
    assert np.mean(proba.argmax(axis=1) == future.y) > 0.96


def test_a_rows_target_statistic_does_not_give_its_own_label_away():
    rng = np.random.default_rng(0)
    data = encoded(rng.integers(2, size=2000), shop=[f"s{at}" for at in rng.integers(200, size=2000)])
    binning, binned = Binning.fit(data, 0, only_statistics=True)
    learned_from, of_all_rows = (
        np.corrcoef(statistic, data.y)[0, 1] for [statistic] in (binned, binning.apply(data.x))
    )
    assert abs(learned_from) < 0.08 and of_all_rows > 0.2


@pytest.mark.parametrize("n_classes", [2, 12])
def test_stored_trees_predict_the_same_for_a_row_alone_and_in_a_batch(n_classes):
    x = np.random.default_rng(0).normal(size=(600, 3))
    data = Domains.from_arrays(x, np.argsort(np.argsort(x[:, 0])) * n_classes // 600, np.arange(600) // 60)
    fitted, restored = RandomTrees(n_trees=30).fit(data, Context()), RandomTrees()
    restored.set_state(fitted.get_state())
    proba = fitted.predict_raw(data)
    assert np.mean(proba.argmax(axis=1) == data.y) > 0.8
    np.testing.assert_array_equal(restored.predict_raw(data), proba)
    np.testing.assert_array_equal(restored.predict_raw(data.take([7])), proba[[7]])


def test_each_node_takes_the_cut_that_a_plain_search_finds():
    rng = np.random.default_rng(0)
    above, terms = rng.random((9, 400)) < 0.5, np.vstack([1 + rng.random(400), rng.normal(size=(2, 400))])

    def searched(rows):
        def gain(side):
            return (terms[1:, side].sum(axis=1) ** 2).sum() / terms[0, side].sum()

        return np.argmax(
            [
                gain(rows & cut) + gain(rows & ~cut) if 0 < (rows & cut).sum() < rows.sum() else 0
                for cut in above
            ]
        )

    level, expected = [np.ones(400, bool)], []
    for _ in range(3):
        expected += (cuts := list(map(searched, level)))
        level = [
            rows & (above[cut] == second) for second in (0, 1) for rows, cut in zip(level, cuts, strict=True)
        ]
    assert best_cuts(above, terms.astype(np.float32), 3).tolist() == expected


def test_a_node_that_no_cut_parts_is_a_leaf():
    assert best_cuts(np.ones((2, 50), bool), np.ones((2, 50), np.float32), 2).tolist() == [-1] * 3
