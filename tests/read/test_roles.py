from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dimbal.errors import DataError, JobError
from dimbal.read import roles as role_limits
from dimbal.read.likely_times import likely_times
from tests.read.reading import dataset_of
from tests.tables import finish

N = 600
rng = np.random.default_rng(0)
BASE = {"x": rng.normal(size=N), "y": np.arange(N) % 2}


def numbers(high, low=0):
    return rng.integers(low, high, N)


def texts(pattern, values):
    return [pattern.format(value) for value in values]


COLUMNS = {
    "numeric": {
        "income": numbers(200_000),
        "price_in_cents": numbers(10**9),
        "sorted_age": np.sort(numbers(90)),
        "decimal": [Decimal(int(cents)) / 100 for cents in numbers(9999)],
        "nullable": pa.array(numbers(9), mask=numbers(3) == 0),
        "paid": numbers(500),
        "LOAN": numbers(90_000),
        "id_01": numbers(100),
        "has_id": numbers(2) == 1,
        "same_user_id": numbers(2),
        "count_by_card_id": numbers(60),
        "pipe_id": rng.random(N),
        "index": numbers(100),
        "page_number": numbers(40),
        "time_on_site": numbers(5000),
        "time_overdue": np.where(np.arange(N) == 300, 9, 0),
        "wei": numbers(90) * 10**16,
        "count_per_zip": numbers(90),
        "age_at_signup": numbers(90),
    },
    "categorical": {
        "merchant": texts("shop {}", numbers(150)),
        "channel_id": numbers(6),
        "merchant_id": numbers(15),
        "Card": numbers(9),
        "MCC": numbers(5900, 5800),
        "Zip": np.where(numbers(9) == 0, np.nan, numbers(91_900, 91_700)),
        "home_zip": texts("{}.0", numbers(91_900, 91_700)),
        "payee": pa.array(rng.choice(numbers(2**63, -(2**63))[:40], N), mask=numbers(9) == 0),
        "Shop Name": rng.choice(numbers(2**31)[:40], N),
        "country_id": texts("C{}", numbers(12)),
        "postcode": texts("{:05}", numbers(80)),
        "grade": pa.array(texts("g{}", numbers(3))).dictionary_encode(),
    },
    "an id": {
        "TRANSACTION_ID": numbers(10**12),
        "customerid": numbers(200),
        "cardId": numbers(25),
        "id_shop": numbers(200),
        "store_id": np.where(numbers(9) == 0, np.nan, numbers(200)),
        "cc_num": 4 * 10**15 + numbers(50),
        "customer": texts("c{}", numbers(100)),
        "EmployeeNumber": rng.permutation(5 * N)[:N],
        "shuffled": rng.permutation(N),
        "rising": np.cumsum(numbers(1000, 1)),
        "hashed": numbers(2**62),
    },
    "a time": {
        "when": pd.date_range("2027-01-01", periods=N, freq="h"),
        "day": texts("2027-01-{:02}", numbers(29, 1)),
        "created_at": 1_800_000_000_000 + numbers(10**9),
        "order_date": 20270100 + numbers(29, 1),
        "TX_TIME_SECONDS": np.concatenate([np.sort(half) for half in np.split(numbers(9000), 2)]),
        "Time": numbers(170_000).astype(float),
    },
    "a saved index": {"Unnamed: 0": np.arange(N) % 50, "__index_level_0__": numbers(N), "level_0": range(N)},
    "free text or an id": {
        "name": texts("Person {}", numbers(10**6)),
        "comment": texts("the parcel came {} days too late", numbers(200)),
    },
    "numbers saved as text": {"balance": texts("{:.2f}", numbers(100) / 4)},
    "nested or binary": {"tags": [["a"]] * N, "blob": [b"\xff"] * N},
    "written by dimbal": {"_row": numbers(9)},
}
ALL = BASE | {name: values for columns in COLUMNS.values() for name, values in columns.items()}


def roles_in(dataset):
    roles = dataset.roles
    used = dict.fromkeys(roles.numeric, "numeric") | dict.fromkeys(roles.categorical, "categorical")
    assert not used.keys() & roles.left_out.keys()
    return used | roles.left_out


def test_every_column_is_a_feature_or_has_a_reason(tmp_path):
    dataset = dataset_of(tmp_path, ALL)
    expected = {name: role for role, columns in COLUMNS.items() for name in columns}
    assert roles_in(dataset) == expected | {"x": "numeric"}
    assert dataset.roles.row_ids == ["TRANSACTION_ID", "EmployeeNumber", "shuffled", "rising", "hashed"]


def test_the_job_overrules_every_guess(tmp_path):
    listed = ["Unnamed: 0", "name", "shuffled", "income"]
    roles = dataset_of(tmp_path, ALL, features=listed, categorical=["income"], id=["hashed"]).roles
    assert (roles.numeric, roles.categorical) == (["Unnamed: 0", "shuffled"], ["name", "income"])
    assert (roles.left_out["x"], roles.left_out["hashed"]) == ("not in data.features", "data.id")

    asked = ["customerid", "balance", "__index_level_0__"]
    found = roles_in(dataset_of(tmp_path, categorical=asked, amount="rising", group="merchant", drop=["x"]))
    assert [found[name] for name in asked] == ["categorical"] * 3
    assert (found["rising"], found["merchant"], found["x"]) == ("numeric", "data.group", "data.drop")


@pytest.mark.parametrize(
    ("values", "role"),
    [(np.arange(1.0, N + 1), "an id"), (numbers(90) * 1.0, "numeric"), (rng.random(N) * 1e20, "numeric")],
)
def test_a_first_column_of_floats_may_count_the_rows(tmp_path, values, role):
    assert roles_in(dataset_of(tmp_path, {"row": values} | BASE))["row"] == role


def test_a_clock_column_joins_its_date(tmp_path):
    parts = {"date": texts("2027-01-{:02}", numbers(29, 1)), "clock": texts("{}:30", numbers(24))}
    assert finish(likely_times(dataset_of(tmp_path, BASE | parts)))[1][-1] == ("date", "clock")


def test_the_first_rows_do_not_decide_alone(tmp_path):
    rows = np.arange(60_000)
    late_text = [None] * 30_000 + texts("note {}", range(30_000))
    columns = {"x": rows % 7, "y": rows % 2, "shop_id": rows // 2000 * 5 + rows % 5, "remark": late_text}
    assert dataset_of(tmp_path, columns | {"User": rows // 2500}).roles.left_out == {
        "User": "an id",
        "shop_id": "an id",
        "remark": "free text or an id",
    }


@pytest.mark.parametrize(
    ("roles", "error", "message"),
    [
        ({"target": "Y"}, JobError, "data.target names 'Y'.*Did you mean 'y'"),
        ({"drop": ["incme"]}, JobError, "data.drop names 'incme'.*Did you mean 'income'"),
        ({"features": ["x", "y"]}, JobError, "'y' is in data.features, but it is the target"),
        ({"features": ["tags"]}, DataError, "'tags' cannot be a feature: it is nested"),
        ({"categorical": ["tags"]}, DataError, "'tags' cannot be a feature: it is nested"),
        ({"features": ["when"]}, DataError, "'when' cannot be a feature: it is a time"),
        ({"features": ["balance"]}, DataError, "'balance' holds numbers saved as text"),
        ({"features": []}, DataError, "No column can serve as a feature"),
        ({"amount": "name"}, DataError, "data.amount must hold numbers"),
        ({"target": "when"}, DataError, "data.target must hold labels"),
    ],
)
def test_a_role_that_cannot_be_is_refused(tmp_path, roles, error, message):
    with pytest.raises(error, match=message):
        dataset_of(tmp_path, ALL, **roles)


def test_too_many_features_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(role_limits, "MAX_FEATURES", 20)
    with pytest.raises(DataError, match="There are 32 features; the limit is 20"):
        dataset_of(tmp_path, ALL)
