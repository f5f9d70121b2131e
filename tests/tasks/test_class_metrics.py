import math

import numpy as np
import pytest
from sklearn import metrics

from driftwise.tasks.class_metrics import log_loss, score
from driftwise.tasks.probabilities import best_temperature, mixture_weights, tempered


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weighted_scores_agree_with_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    y, proba = rng.integers(n_classes, size=300), rng.dirichlet(np.full(n_classes, 3), 300)
    weighted = {"sample_weight": rng.uniform(0.1, 3, 300)}
    ranked = proba[:, 1] if n_classes == 2 else proba
    assert score(y, proba, weighted["sample_weight"]) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, proba.argmax(axis=1), **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, proba.argmax(axis=1), **weighted),
            "log_loss": metrics.log_loss(y, proba, **weighted),
            "brier": metrics.brier_score_loss(y, ranked, **weighted),
            "roc_auc": metrics.roc_auc_score(y, ranked, multi_class="ovr", **weighted),
        }
    )


def test_one_class_defines_no_ranking_and_no_balance():
    scores = score(np.zeros(3, int), np.tile([0.8, 0.2], (3, 1)))
    assert [name for name, value in scores.items() if math.isnan(value)] == ["balanced_accuracy", "roc_auc"]


def test_a_sure_mistake_costs_the_floor():
    assert log_loss(np.array([1]), np.array([[1.0, 0.0]])) == pytest.approx(math.log(1e4))


def test_mixture_weights_are_the_shares_in_which_each_candidate_alone_is_right():
    given = np.array([[1.0, 1, 1, 0], [0, 0, 0, 1]])
    assert mixture_weights(given, np.ones(4)) == pytest.approx([0.75, 0.25], abs=1e-3)
    assert mixture_weights(given, np.array([1, 1, 1, 3.0])) == pytest.approx([0.5, 0.5], abs=1e-3)


def test_the_temperature_undoes_squared_odds():
    y, proba = np.array([0, 0, 0, 1]), np.tile([0.9, 0.1], (4, 1))
    assert best_temperature(y, proba, np.ones(4)) == pytest.approx(2, abs=0.02)
    np.testing.assert_allclose(tempered(proba, 2)[0], [0.75, 0.25])
