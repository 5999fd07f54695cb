import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from dimbal.engine import run
from dimbal.engine.backends import Cluster
from dimbal.errors import JobError, UnavailableError
from dimbal.generate import generate
from dimbal.generate.calendar import day_starts
from dimbal.generate.population import Population
from dimbal.generate.transactions import transactions
from dimbal.storage import Location
from tests.read.reading import read
from tests.tables import finish


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    assert finish(generate(Location(str(folder)), 200_000)) == 800
    assert (folder / "_SUCCESS").exists()
    return read(folder).to_pandas(ignore_metadata=True)


def test_rows_are_in_time_order_by_day(rows):
    assert (rows.transaction_id == np.arange(200_000)).all() and rows.time.is_monotonic_increasing
    assert (rows.time.dt.date == rows.day).all() and rows.day.nunique() == 90
    assert rows.is_fraud.sum() == 800
    assert rows.columns[rows.isna().any()].tolist() == ["device_trust"]


def test_cards_keep_their_habits_and_stay_compromised_for_days(rows):
    assert (rows.card_age_days - (rows.time - rows.time[0].normalize()).dt.days).groupby(
        rows.card_id
    ).nunique().max() == 1
    by_card = rows.groupby("card_id")[["amount", "mean_amount_30d"]].median()
    assert by_card.amount.corr(by_card.mean_amount_30d) > 0.9
    assert rows[rows.is_fraud == 1].groupby("card_id").day.transform("nunique").median() >= 2


def test_merchants_keep_their_category_and_a_few_take_most_payments(rows):
    by_merchant = rows.groupby("merchant_id").merchant_category
    assert by_merchant.nunique().max() == 1
    assert by_merchant.size().nlargest(by_merchant.ngroups // 5).sum() > len(rows) / 2


def test_labels_a_week_old_reveal_frauds_that_look_like_everyday_payments(rows):
    by_day = rows.pivot_table("is_fraud", "day", "merchant_id", ["sum", "count"], fill_value=0)
    known = by_day.rolling(14, min_periods=1).sum().shift(7)
    rates = (known["sum"] / (known["count"] + 5)).stack().rename("rate")
    later = rows.join(rates, on=["day", "merchant_id"]).iloc[60_000:]
    flagged = later[later.rate > 0.2]
    frauds = flagged[flagged.is_fraud == 1]
    assert flagged.is_fraud.mean() > 0.2 and 0.1 < len(frauds) / later.is_fraud.sum() < 0.3
    assert frauds.is_new_merchant.mean() < 0.3 and frauds.payments_1h.mean() < 0.2


@threadpool_limits.wrap(limits=1)
def test_fraud_is_hard_but_learnable(rows):
    ids = "transaction_id", "card_id", "merchant_id"
    X = pd.get_dummies(rows.drop(columns=[*ids, "time", "day", "is_fraud"])).astype(float)
    X, y = ((X - X.mean()) / X.std()).fillna(0), rows.is_fraud
    trees = HistGradientBoostingClassifier(
        max_iter=60, max_depth=5, l2_regularization=5, early_stopping=False
    )
    linear, boosted = (
        average_precision_score(
            y[140_000:], model.fit(X[:140_000], y[:140_000]).decision_function(X[140_000:])
        )
        for model in (LogisticRegression(), trees)
    )
    assert 0.2 < linear < 0.5 and linear + 0.07 < boosted < 0.9


def test_the_seed_alone_decides_the_rows(tmp_path, client):
    run(generate(Location(str(tmp_path / "cluster")), 2000, seed=1), Cluster(client))
    finish(generate(Location(str(tmp_path / "here")), 2000, seed=1))
    finish(generate(Location(str(tmp_path / "other")), 2000, seed=2))
    here = read(tmp_path / "here")
    assert here["transaction_id"].to_pylist() == list(range(2000))
    assert here.equals(read(tmp_path / "cluster")) and not here.equals(read(tmp_path / "other"))


def test_a_day_in_several_parts_has_each_row_once_and_in_time_order():
    population = Population(rows=9000, seed=1, fraud_rate=0.1)
    end = day_starts(9000)[1]
    day = pa.concat_tables(transactions(population, 0, *rows) for rows in [(0, 33), (33, end)]).to_pandas()
    assert day.transaction_id.tolist() == list(range(end)) and day.time.is_monotonic_increasing
    assert day.is_fraud.sum() == round(end * 0.1)


def test_one_row_and_a_folder_in_use(tmp_path):
    assert finish(generate(Location(str(tmp_path)), 1, fraud_rate=1)) == 1
    with pytest.raises(JobError, match="not empty"):
        finish(generate(Location(str(tmp_path)), 10))
    assert len(read(tmp_path)) == 1


def test_parts_left_on_the_workers_own_disks_are_no_success(tmp_path, monkeypatch):
    write, workers_disk = Location.write_parquet, Location(str(tmp_path / "worker/a"))
    monkeypatch.setattr(Location, "write_parquet", lambda _, table: write(workers_disk, table))
    with pytest.raises(UnavailableError, match="Only 0 of the 1 files"):
        finish(generate(Location(str(tmp_path / "lake")), 1))
    assert not (tmp_path / "lake/_SUCCESS").exists()


@pytest.mark.parametrize("arguments", [{"rows": 0}, {"rows": 10**12}, {"rows": 10, "fraud_rate": 4}])
def test_impossible_requests_are_refused(tmp_path, arguments):
    with pytest.raises(JobError, match="between"):
        finish(generate(Location(str(tmp_path)), **arguments))
