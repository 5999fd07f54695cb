import numpy as np
import pytest

from dimbal.selection.candidates import candidates_of
from dimbal.selection.compare import Outcome, best_of
from dimbal.selection.verdict import verdict

LOW, HIGH, NOISY = [0.49, 0.51], [0.69, 0.71], [0.45, 0.65]


def verdict_on(metric="average_precision", **folds_by_sampler):
    candidates = candidates_of([{"kind": kind} for kind in folds_by_sampler], [{"kind": "logistic"}])
    outcomes = []
    for candidate, folds in zip(candidates, folds_by_sampler.values(), strict=True):
        mean, std = (None, None) if None in folds else (np.mean(folds), np.std(folds))
        outcomes.append(
            Outcome(candidate, None, None, {metric: {"mean": mean, "std": std, "folds": folds}}, {})
        )
    return verdict(outcomes, best_of(outcomes, metric), metric)


def test_a_clear_win_for_resampling():
    assert verdict_on(none=LOW, nearmiss=NOISY, smote=HIGH) == (
        "smote+logistic won, with average precision 0.700 over 2 folds. Resampling helped: that is 0.200 "
        "ahead of none+logistic, which is more than the spread between folds (0.010)."
    )


def test_a_clear_loss_for_resampling():
    assert verdict_on("roc_auc", nearmiss=[0.1, 0.1], smote=LOW, none=HIGH) == (
        "none+logistic won, with ROC AUC 0.700 over 2 folds. Resampling did not help: its best, "
        "smote+logistic, is 0.200 behind, which is more than the spread between folds (0.010)."
    )


def test_class_weights_are_not_called_resampling():
    said = verdict_on(none=LOW, class_weight=HIGH, smote=NOISY)
    assert "Class weighting helped: that is 0.200 ahead of none+logistic" in said
    assert "Resampling did not help: its best, smote+logistic, is 0.150 behind" in said


def test_a_lower_score_wins_where_lower_is_better_and_small_figures_show():
    said = verdict_on("brier", none=[0.0042, 0.0042], smote=[0.0040, 0.0040])
    assert "smote+logistic won, with Brier score 0.00400" in said
    assert "0.00020 ahead" in said


@pytest.mark.parametrize(
    ("folds", "words"),
    [
        ({"none": LOW, "smote": NOISY}, "did not help measurably: that is 0.050 ahead"),
        ({"none": LOW, "smote": NOISY}, "within the spread between folds (0.100)."),
        ({"smote": LOW, "none": LOW}, "did not help measurably: that is 0.000 ahead"),
        ({"none": [0.5], "smote": [0.7]}, "on the validation rows. Resampling may have helped"),
        ({"none": [0.7], "smote": [0.5]}, "0.200 behind; one hold-out cannot say"),
        ({"none": LOW}, "ran alone, with average precision 0.500 over 2 folds. No resampling was tried."),
        ({"none": HIGH, "class_weight": LOW}, "No resampling was tried."),
        ({"smote": LOW, "nearmiss": HIGH}, 'add the sampler "none"'),
        ({"none": [None], "smote": [None]}, "No candidate has a defined average precision"),
    ],
)
def test_it_claims_no_more_than_the_folds_show(folds, words):
    assert words in verdict_on(**folds)


def test_a_rival_without_a_score_is_not_said_to_be_untried():
    assert verdict_on(none=LOW, smote=[None, None]).endswith("0.500 over 2 folds.")
    assert verdict_on(none=[None, None], smote=LOW).endswith("0.500 over 2 folds.")
