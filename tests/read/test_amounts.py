import csv

import pytest

from dimbal.errors import DataError
from dimbal.read.uses import Money, Uses
from tests.read.reading import read, source_of, table_of, write


def as_csv(folder, cells):
    with open(folder / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows([("row", "amount"), *enumerate(cells)])
    return folder / "a.csv"


def as_parquet(folder, cells):
    return write(folder / "a.parquet", {"amount": list(cells)})


@pytest.fixture(params=[as_csv, as_parquet])
def saved(request, tmp_path):
    return lambda cells: request.param(tmp_path, cells)


@pytest.mark.parametrize(
    "amounts",
    [
        {"$134.09": 134.09, "$-3.10": -3.1, "-$3.10": -3.1, "($1,200.50)": -1200.5, "$ (2)": -2, "0": 0},
        {"€1.234,50": 1234.5, "-1 234,5\N{NO-BREAK SPACE}€": -1234.5, "€1.234": 1234, "NA": None, "": None},
        {"$1,200": 1200, "$5": 5, "-": None},
        {"CHF 1'200.05": 1200.05, "\N{MINUS SIGN}3 CHF": -3},
        {"R$ 0,99": 0.99, "+R$10": 10},
        {"₹12,34,567.50": 1234567.5},
        {"¥500": 500, "¥007": 7},
    ],
)
def test_amounts_in_one_currency_are_numbers(saved, amounts):
    assert read(saved(amounts))["amount"].to_pylist() == list(amounts.values())


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$1.50", "€2.50", "US$3"], r"3 currencies: \$, as in '\$1.50'.*US\$.*€"),
        (["€1.234", "€500"], "'€1.234'.* could be a fraction or thousands.*data.csv.decimal"),
        (["$1.50", "$2.50", "$3,50"], r"'\$3,50'"),
        (["$1.50"] * 12_000 + ["refund"], "'refund'"),
        (["$1.50"] * 12_000 + ["1$2"], r"'1\$2'"),
        (["$1.50"] * 12_000 + ["€1.50"], r"\$.*€|€.*\$"),
        (["€1"] * 12_000 + ["€1.500"], "'€1.500'.* could be a fraction or thousands"),
    ],
)
def test_what_is_not_clearly_an_amount_is_named(saved, cells, message):
    with pytest.raises(DataError, match=message):
        read(saved(cells))


def test_the_remedies_work(saved):
    assert read(saved(["€1.234", "€5"]), decimal=",")["amount"].to_pylist() == [1234, 5]
    assert read(saved(["€1", "$5"]), text=["amount"])["amount"].to_pylist() == ["€1", "$5"]


@pytest.mark.parametrize("cells", [["INR20417", "INR20418"], ["$0-$9", "$10-$19", "$20+", "$5"]])
def test_other_text_stays_text(saved, cells):
    assert read(saved(cells))["amount"].to_pylist() == cells


def test_filters_compare_the_amounts(saved):
    file = saved(["$9.50", "$10.50", "-$20.00", "$1,000.00"])
    assert read(file, [["amount", ">", 10]])["amount"].to_pylist() == [10.5, 1000]


def test_amounts_without_their_currency_keep_the_models_decimal_mark(tmp_path):
    (path := tmp_path / "day.csv").write_text("amount,x\n1.234,0.5\n20,0.25\n")
    uses = Uses(numbers=["amount", "x"], money={"amount": Money("€", ",")})
    assert table_of(source_of(path, tmp_path / "_scratch", uses=uses))["amount"].to_pylist() == [1234, 20]
