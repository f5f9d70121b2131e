import numpy as np
import pandas as pd
import pytest
from scipy import stats

from driftwise.backtesting.verdict import compare, decide, staleness
from driftwise.tasks.class_metrics import METRICS

ZIGZAG = np.array([1, -1, 2, -2, 1, -1, 0, 0]) / 100


def score_table(horizon=1, rows=1000, **methods):
    """Scores with the given value of every metric in each period."""
    records = []
    for name, values in methods.items():
        for period, value in enumerate(values):
            place = {"origin": period // horizon, "period": period, "steps_ahead": period % horizon + 1}
            place |= {"age": period + 1, "n_rows": rows, "weight": rows}
            records.append({"method": name.replace("_", "-")} | place | dict.fromkeys(METRICS, value))
    return pd.DataFrame(records)


def test_the_interval_is_a_t_interval_over_periods_however_many_rows_they_have():
    expected = stats.ttest_1samp(ZIGZAG - 0.1, 0).confidence_interval()
    for rows in (10, 1_000_000):
        found = compare(
            score_table(rows=rows, ours=0.4 + ZIGZAG, trees=[0.5] * 8), "ours", "trees", "log_loss"
        )
        assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_periods_that_share_a_model_count_once():
    luck = np.repeat([-0.2, 0.02, -0.1], 6)
    found = compare(score_table(6, ours=0.5 + luck, trees=[0.5] * 18), "ours", "trees", "log_loss")
    assert stats.ttest_1samp(luck, 0).pvalue < 0.001 and found.finding == "unclear"


def test_luck_that_lasts_widens_the_interval():
    wave = 0.05 * np.cos(np.arange(16) * np.pi / 4)
    lasting, fleeting = (
        compare(score_table(ours=0.5 + luck, trees=[0.5] * 16), "ours", "trees", "brier")
        for luck in (wave, wave[np.arange(16) * 3 % 16])
    )
    assert lasting.high > 1.5 * fleeting.high


def test_a_win_must_be_over_the_best_usual_approach_in_the_metric_s_direction():
    scores = score_table(ours=0.4 + ZIGZAG, trees=[0.5] * 8, recent_trees=[0.3] * 8, trees_once=[0.45] * 8)
    assert "lost to the best baseline, recency-weighted" in decide(scores, "log_loss", ["ours"]).text
    assert decide(scores, "accuracy", ["ours"]).recommended == "trees"
    won = decide(scores[scores["method"] != "recent-trees"], "log_loss", ["ours"])
    assert (won.outcome, won.recommended, won.baseline) == ("switch", "ours", "trees-once")
    assert "log loss -0.050 (95% interval -0.061 to -0.039)" in won.text


def test_more_challengers_need_more_evidence():
    rivals = {f"rival{at}": 0.6 + ZIGZAG for at in range(4)}
    scores = score_table(ours=0.487 + ZIGZAG, trees=[0.5] * 8, **rivals)
    assert decide(scores, "log_loss", ["ours"]).outcome == "switch"
    assert decide(scores, "log_loss", ["ours", *rivals]).headline == "Keep what you have."


def test_identical_scores_are_no_win():
    assert (
        decide(score_table(ours=[0.5 - 1e-12] * 8, trees=[0.5] * 8), "log_loss", ["ours"]).outcome == "keep"
    )


@pytest.mark.parametrize("ours", [[0.1, 0.1], [0.1, np.nan, np.nan, 0.1], [0.1, 0.6, 0.4], [np.nan] * 3])
def test_too_few_periods_are_called_that(ours):
    verdict = decide(score_table(ours=ours, trees=[0.5] * len(ours)), "log_loss", ["ours"])
    assert (verdict.headline, verdict.recommended) == ("Too few periods to tell.", "trees")


def test_a_user_whose_own_model_loses_is_not_told_to_keep_it():
    scores = score_table(mine=0.7 + ZIGZAG, trees=[0.5] * 8)
    assert decide(scores, "log_loss", ["mine"], external=["mine"]).headline == "Use retrained trees."


def test_a_challenger_that_never_ran_gets_no_verdict():
    assert "auto failed." in decide(score_table(trees=[0.5] * 8), "log_loss", ["auto"]).text


def test_staleness_compares_old_trees_with_fresh_ones():
    text = staleness(score_table(trees_once=np.linspace(0.5, 1.2, 8), trees=[0.5] * 8), "log_loss")
    assert text.startswith("Retraining pays.") and "8 periods old" in text and "1.200, against 0.500" in text


def test_a_loss_that_keeps_growing_is_not_called_unclear():
    scores = score_table(horizon=3, trees_once=0.5 + np.geomspace(0.01, 4, 12), trees=[0.5] * 12)
    assert staleness(scores, "log_loss").startswith("Retraining paid in every period.")
