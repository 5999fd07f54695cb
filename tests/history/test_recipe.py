import json
import subprocess
import sys

import pandas as pd
import pytest

from dimbal import DataError, JobError, events
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.table.clock import MICROSECONDS_A_DAY, Clock
from tests.history.test_statistics import features

LABELS = {"target": "fraud", "positive": "yes", "classes": ["no", "yes"], "label_delay": "7d"}


def resolved(*tables, **options):
    options = {"time": "at", "clock": Clock(True, "Asia/Tokyo"), "amount": "amount", **LABELS, **options}
    return Recipe.resolve([HistoryOptions(**table) for table in tables], **options)


def test_names_columns_and_lookback():
    stats = ["since_positive", "mean", "count"]
    recipe = resolved({"by": "card", "windows": ["12h", "2d"], "distinct": "shop", "stats": stats})
    assert recipe.names == [
        *("card_count_12h", "card_count_2d", "card_amount_mean_12h", "card_amount_mean_2d"),
        *("card_shop_distinct_12h", "card_shop_distinct_2d", "card_since_positive"),
    ]
    assert recipe.columns == ["at", "card", "amount", "shop", "fraud"]
    assert recipe.lookback == 9 * MICROSECONDS_A_DAY
    assert resolved({"by": "card", "stats": "count"}).columns == ["at", "card"]


def test_it_survives_json():
    recipe = resolved({"by": "card"}, {"by": ["card", "shop"], "of": []}, hour_and_weekday=True)
    assert Recipe.model_validate(json.loads(json.dumps(recipe.model_dump(mode="json")))) == recipe


def test_what_labels_need_is_said():
    notes = []
    with events.listening(notes.append):
        recipe = resolved({"by": "card"}, labels_need="a split by time")
    assert "a split by time" in notes[0]["message"] and "fraud" not in recipe.columns
    with pytest.raises(JobError, match="labelled of history by card needs a split by time"):
        resolved({"by": "card", "stats": "labelled"}, labels_need="a split by time")


def test_two_tables_cannot_make_one_column():
    with pytest.raises(JobError, match="'card_since_last' twice"):
        resolved({"by": "card", "windows": "1d"}, {"by": "card", "windows": "2d"})


def test_scored_rows_are_read_as_the_training_rows_were():
    recipe = resolved({"by": "card", "stats": "labelled"}, hour_and_weekday=True)
    rows = pd.DataFrame({"at": pd.to_datetime(["1969-12-31 14:59Z", "2027-01-03 15:00Z"]), "card": 1})
    result = features(rows, recipe)  # They have no labels yet.
    assert result[["at_hour", "at_weekday", "card_labelled_1d"]].values.tolist() == [[23, 2, 0], [0, 0, 0]]
    with pytest.raises(DataError, match="holds 'fraud', but history expects one of 'no', 'yes'"):
        features(rows.assign(fraud=["No", "fraud"]), recipe)
    with pytest.raises(DataError, match="must hold timestamps"):
        features(rows.assign(at=[1, 2]), recipe)


def test_options_are_light_to_import():
    code = "import sys, dimbal.history.options; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
