import numpy as np
import pytest
from scipy import stats

from dimbal.selection.candidates import candidates_of
from dimbal.selection.compare import Outcome, best_of
from dimbal.selection.comparison import paired_lead
from dimbal.selection.verdict import comparison, verdict

LOW, HIGH, NOISY = [0.40, 0.50, 0.60], [0.59, 0.70, 0.81], [0.35, 0.75, 0.55]


def judged(metric="average_precision", **folds_by_sampler):
    candidates = candidates_of([{"kind": kind} for kind in folds_by_sampler], [{"kind": "logistic"}])
    outcomes = []
    for candidate, folds in zip(candidates, folds_by_sampler.values(), strict=True):
        mean, std = (None, None) if None in folds else (np.mean(folds), np.std(folds))
        outcomes.append(
            Outcome(candidate, None, None, {metric: {"mean": mean, "std": std, "folds": folds}}, {}, {})
        )
    return outcomes, best_of(outcomes, metric), metric


def verdict_on(*metric, **folds_by_sampler):
    return verdict(*judged(*metric, **folds_by_sampler))


def test_a_clear_win_for_resampling():
    assert verdict_on(none=LOW, nearmiss=NOISY, smote=HIGH) == (
        "smote+logistic won, with average precision 0.700 over 3 folds. Resampling helped: that is 0.200 "
        "ahead of none+logistic (90% interval 0.161 to 0.239), and it won 3 of 3 folds. "
        "That is more than chance."
    )


def test_a_clear_loss_for_resampling():
    assert verdict_on("roc_auc", nearmiss=[0.1] * 3, smote=LOW, none=HIGH) == (
        "none+logistic won, with ROC AUC 0.700 over 3 folds. Resampling did not help: its best, "
        "smote+logistic, is 0.200 behind (90% interval 0.173 to 0.227), and it lost 3 of 3 folds. "
        "That is more than chance."
    )


def test_the_evidence_is_a_corrected_paired_interval():
    found = comparison(*judged(none=LOW, smote=NOISY))
    leads = np.subtract(NOISY, LOW)
    error = leads.std(ddof=1) * np.sqrt(1 / 3 + 1 / 2)
    assert (found["best"], found["against"], found["folds_won"]) == ("smote+logistic", "none+logistic", 1)
    assert found["difference"] == pytest.approx(leads.mean())
    assert found["interval"] == pytest.approx(stats.t.interval(0.9, 2, leads.mean(), error))
    assert comparison(*judged(none=LOW)) is None


@pytest.mark.parametrize("leads", [np.linspace(0.02, 0.07, 12), [0.002] * 11 + [0.5]])
def test_twelve_folds_of_twelve_are_a_result_however_much_the_folds_differ(leads):
    smote = np.linspace(0.2, 0.45, 12)
    said = verdict_on(none=list(smote + leads), smote=list(smote))
    assert said.endswith("it lost 12 of 12 folds. That is more than chance.")


@pytest.mark.parametrize("n_folds", [2, 3, 5, 12])
@pytest.mark.parametrize("n_samplers", [1, 10])
def test_the_best_of_equal_samplers_is_rarely_said_to_help(n_folds, n_samplers):
    trials = 0.5 + 0.01 * np.random.default_rng(0).normal(size=(400, 1 + n_samplers, n_folds))
    claims = [paired_lead(max(others, key=np.mean), none, n_samplers).is_real for none, *others in trials]
    assert np.mean(claims) < 0.05


def test_a_lead_at_rounding_level_is_a_tie_that_the_simpler_candidate_wins():
    said = verdict_on(nearmiss=[score + 2e-7 for score in LOW], class_weight=LOW, none=LOW)
    assert said.startswith("none+logistic won") and "nearmiss+logistic ties with the winner" in said
    assert verdict_on("roc_auc", none=[0.99990] * 3, smote=[0.99995] * 3).startswith("smote+logistic won")


def test_class_weights_are_not_called_resampling():
    said = verdict_on(none=LOW, class_weight=HIGH, smote=NOISY)
    assert "Class weighting helped: that is 0.200 ahead of none+logistic" in said
    assert "Resampling did not help: its best, smote+logistic, is 0.150 behind" in said


def test_a_lower_score_wins_where_lower_is_better_and_small_figures_show():
    said = verdict_on("brier", none=[0.0042, 0.0042], smote=[0.0040, 0.0040])
    assert "smote+logistic won, with Brier score 0.0040 " in said
    assert "0.00020 ahead" in said


@pytest.mark.parametrize(
    ("folds", "words"),
    [
        ({"none": LOW, "smote": NOISY}, "did not help measurably: that is 0.050 ahead"),
        ({"none": LOW, "smote": NOISY}, "it won 1 of 3 folds. That is within chance."),
        (
            {"none": [0.5], "smote": [0.7]},
            "validation rows. One hold-out cannot say whether resampling helps",
        ),
        ({"none": [0.7], "smote": [0.5]}, "helps: its best, smote+logistic, is 0.200 behind."),
        ({"none": LOW}, "ran alone, with average precision 0.500 over 3 folds. No resampling was tried."),
        ({"none": HIGH, "class_weight": LOW}, "Class weighting did not help"),
        ({"none": HIGH, "class_weight": LOW}, "No resampling was tried."),
        ({"smote": LOW, "nearmiss": HIGH}, 'add the sampler "none"'),
        ({"none": [None], "smote": [None]}, "No candidate has a defined average precision"),
    ],
)
def test_it_claims_no_more_than_the_folds_show(folds, words):
    assert words in verdict_on(**folds)


def test_a_rival_without_a_score_is_not_said_to_be_untried():
    assert verdict_on(none=LOW, smote=[None] * 3).endswith("0.500 over 3 folds.")
    assert verdict_on(none=[None] * 3, smote=LOW).endswith("0.500 over 3 folds.")


def test_ensembles_alone_call_for_another_model():
    [outcome], _, metric = judged(none=LOW)
    [forest] = candidates_of([{"kind": "none"}], [{"kind": "balanced_forest"}])
    only = Outcome(forest, None, None, outcome.cv, {}, {})
    assert "with a model that does not resample" in verdict([only], only, metric)
