import pandas as pd
import pytest

from dimbal import JobError
from tests.report.runs import FEATURE, FRAUD, TARGET


def test_a_notebook_shows_the_verdict_and_the_framed_report(page, finished):
    page.set_content(finished._repr_html_() + finished.report()._repr_html_())
    assert finished.verdict in page.inner_text("p")
    assert page.locator("tbody th").first.inner_text() == finished.best
    assert page.locator("style").count() == 0
    assert page.frame_locator("iframe").locator(".verdict").inner_text() == finished.verdict


def test_the_comparison_has_every_candidate_and_test_scores_for_finalists(finished):
    frame = finished.comparison()
    assert (len(frame), frame["roc_auc"].count()) == (6, 4)
    assert frame["cv_average_precision"].idxmax() == finished.best


def test_the_threshold_table_agrees_with_the_predictions(finished):
    predictions = finished.predictions().compute()
    for point in finished.thresholds(rows="test").itertuples():
        alerted = predictions.loc[predictions["score"] >= point.threshold, TARGET]
        assert len(alerted) == point.alerts
        assert (alerted == FRAUD).mean() == pytest.approx(point.precision, abs=1e-4)
    assert finished.calibration()["rows"].sum() == len(predictions)


def test_the_model_gives_the_published_scores(finished):
    predictions = finished.predictions().compute()
    rows = pd.read_csv(finished.manifest["job"]["data"]["path"][0]).iloc[predictions["_row"]]
    scores = finished.model.predict_proba(rows)[:, list(finished.model.classes_).index(FRAUD)]
    assert scores == pytest.approx(predictions["score"].to_numpy(), abs=1e-6)


def test_influence_finds_the_one_feature_that_matters(finished):
    influence = finished.influence().set_index("feature")["influence"]
    assert influence[FEATURE] > 4 * influence.drop(FEATURE).max()


def test_the_picture_shows_smote_adding_only_positives(finished):
    before, after = finished.diagnostics["candidates"]["smote+sgd"]["picture"].values()
    for label in before["rows"]:
        assert (before["cells"][label] != after["cells"][label]) == (label == FRAUD)
    assert sum(map(sum, before["cells"][FRAUD])) == before["rows"][FRAUD]


def test_learning_curves_and_unknown_names(finished):
    assert finished.learning_curve("none+sgd")["epoch"].tolist()[:2] == [1, 2]
    with pytest.raises(JobError, match=r"no curves for 'none\+sdg'.*none\+sgd"):
        finished.thresholds("none+sdg")
    with pytest.raises(JobError, match="'validation' or 'test'"):
        finished.thresholds(rows="train")
