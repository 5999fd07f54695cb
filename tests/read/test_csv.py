import bz2
import gzip
import lzma
import unicodedata
import zipfile
from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pytest
from pydantic import ValidationError

from dimbal import events
from dimbal.errors import DataError, JobError
from dimbal.read.options import CsvOptions
from dimbal.read.uses import Uses
from dimbal.storage import Location
from tests.read.reading import read, source_of, table_of

CLEAN = "shop,city,amount,label\n007,Zürich,1.5,Yes\n120,New York,,No\n033,Oslo,-20.25,No\n"
VALUES = {
    "shop": ["007", "120", "033"],
    "city": ["Zürich", "New York", "Oslo"],
    "amount": [1.5, None, -20.25],
    "label": ["Yes", "No", "No"],
}
SPACED = CLEAN.replace("New York", '"New York"').replace(",", " ")
MANY = [str(number) for number in range(100, 160)]


@pytest.fixture
def parse(tmp_path):
    def parse(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / name, **options).to_pydict()

    return parse


@pytest.fixture
def column(parse):
    return lambda cells, **options: parse("x,y\n" + "".join(f'"{cell}",a\n' for cell in cells), **options)[
        "x"
    ]


RESAVED = {
    "as it is": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("Yes\n", "Yes\r\n").rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Sales, by shop\nJanuary 2027\n\n" + CLEAN,
    "padded title": "Sales,,,\nSaved:,2027-01-31,,\n,,,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": '  "' + CLEAN.replace(",", '",  "').replace("\n", '"\n   "')[:-4],
    "spaces after quotes": '"' + CLEAN.replace(",", '"  ,\t"').replace("\n", '"  \n"')[:-1],
    "separated by spaces": SPACED,
    "spaces and decimal commas": SPACED.replace(".", ","),
    "aligned": "  " + SPACED.replace("  ", " NA ").replace(" 1", "    1").replace("\n", " \n "),
    "dashes under the header": CLEAN.replace("label\n", "label\n----,,-,-----\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "comma after data": CLEAN.replace("Yes", "Yes,").replace("No", "No,"),
    "no-break space": CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    **{gap: CLEAN.replace(",,", f",{gap},") for gap in ("NA", "n/a", "?", "-", "None")},
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_reads_the_same(parse, name):
    assert parse(RESAVED[name]) == VALUES


def test_compressed_files(parse, tmp_path):
    for name in ("b.zip", "b.csv.zip", "sales 31.01.2027.zip"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("a.csv", CLEAN)
        assert read(tmp_path / name).to_pydict() == VALUES
    packers = {"GZ": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
    for suffix, pack in (packers | {"zst": lambda data: pa.compress(data, "zstd", asbytes=True)}).items():
        assert parse(pack(CLEAN.encode()), f"A.CSV.{suffix}") == VALUES
        with pytest.raises(DataError, match="cut short"):
            parse(pack(CLEAN.encode())[:-12], f"A.CSV.{suffix}")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(parse, encoding):
    with pytest.raises(DataError, match=r"data.csv.encoding"):
        parse(CLEAN.encode(encoding))
    assert parse(CLEAN.encode(encoding), encoding=encoding) == VALUES


def test_choices_are_announced(parse):
    heard = []
    with events.listening(heard.append):
        parse("Title\n" + RESAVED["decimal commas"].replace("Oslo", "NA").replace("Yes", "NO"))
    notes = " ".join(event["message"] for event in heard)
    for choice in (
        "separated by ';'",
        "header is on line 2",
        "decimal comma",
        "leading zeros",
        "'NA'",
        "differ only in case",
    ):
        assert choice in notes


def test_headers(parse):
    assert parse("1.5,a\n2.5,b\n") == {"column0": [1.5, 2.5], "column1": ["a", "b"]}
    assert parse("1,5;2,5\n3,5;4,5\n") == {"column0": [1.5, 3.5], "column1": [2.5, 4.5]}
    assert parse("1,\n2,3\n4,5\n") == {"column0": [1, 2, 4], "column1": [None, 3, 5]}
    assert parse("0,1,2\n5,6,7\n") == {"0": [5], "1": [6], "2": [7]}
    assert parse("id,2026\n5,6\n") == {"id": [5], "2026": [6]}
    assert parse("x,y\na,b\n") == {"x": ["a"], "y": ["b"]}
    assert parse("a,b\nc,d\n", header=False) == {"column0": ["a", "c"], "column1": ["b", "d"]}
    assert parse("a,b\nx,y\n1,2\n", skip_rows=1) == {"x": [1], "y": [2]}


def test_a_repeated_name_is_numbered_as_pandas_does(parse, tmp_path):
    heard = []
    with events.listening(heard.append):
        found = parse("Account,x,Account,Account.1,Account\n1,2,3,4,5\n")
    assert found == pd.read_csv(tmp_path / "a.csv").to_dict("list") and found["Account.2"] == [3]
    assert "the second column named 'Account' is renamed 'Account.2', and 1 more" in heard[0]["message"]


@pytest.mark.parametrize(("separator", "quote"), [("\t", ""), ("\t", '"'), (" ", '"'), (",", '"')])
@pytest.mark.parametrize("options", [{}, {"skip_rows": 0, "header": True}])
def test_the_row_names_of_r_have_no_header(parse, separator, quote, options):
    lines = "'name'|'x'\n'1'|'Lee, A'|NA\n'2'|'Roe, B'|2.5\n'7'|'Poe, C'|1e+05\n"
    assert parse(lines.replace("|", separator).replace("'", quote), **options) == {
        "Unnamed: 0": [1, 2, 7],
        "name": ["Lee, A", "Roe, B", "Poe, C"],
        "x": [None, 2.5, 100000],
    }


def test_spaces_that_separate_nothing(parse):
    assert parse("My sales\nx\ty\n1\t2\n3\t4\n") == {"x": [1, 3], "y": [2, 4]}
    assert parse("My sales\nx,the y\n1,a b\n3,c d\n") == {"x": [1, 3], "the y": ["a b", "c d"]}
    assert parse("1 2.5 \n3 4.5 \n") == {"column0": [1, 3], "column1": [2.5, 4.5]}
    assert parse("city\nNew York\nSan Jose\n") == {"city": ["New York", "San Jose"]}
    assert parse('x,y\n1,  "a,  ""b"""\n2,  ""\n')["y"] == ['a,  "b"', None]
    assert parse('x  y\n1  "a  b"\n' + "22 c\n" * 300 + " 3   d")["y"] == ["a  b", *"c" * 300, "d"]


@pytest.mark.parametrize(
    ("other", "uses", "options", "expected"),
    [
        ("7", Uses(codes=["x"]), {}, [100000, 100000, 7]),
        ("12E3", Uses(codes=["x"]), {}, ["100000", "100000", "12E3"]),
        ("4.1e+15", Uses(codes=["x"]), {}, ["100000", "100000", "4.1e+15"]),
        ("A", Uses(levels={"x": ["100000", "A"]}), {}, ["100000", "100000", "A"]),
        ("A", Uses(levels={"x": ["1e+05", "A"]}), {}, ["1e+05", "100000", "A"]),
        ("7", Uses(codes=["x"]), {"text": "x"}, ["1e+05", "100000", "7"]),
    ],
)
def test_a_code_with_an_exponent_is_the_same_code(tmp_path, other, uses, options, expected):
    (tmp_path / "1.csv").write_text("x,y\n1e+05,0\n")
    (tmp_path / "2.csv").write_text(f"x,y\n100000,0\n{other},1\n")
    source = source_of(tmp_path / "*.csv", tmp_path / "scratch", uses=uses, **options)
    assert table_of(source)["x"].to_pylist() == expected


@pytest.mark.parametrize("separator", ";\t|")
def test_commas_in_cells_are_no_separators(parse, separator):
    numbers = "39,36;blue;11,42\n44,98;red;16,43\n5,1;red;14,21\n".replace(";", separator)
    assert parse(numbers)["column2"] == [11.42, 16.43, 14.21]
    prose = ["good, cheap, fast", "bad, slow", "new, big, red, loud, heavy"]
    assert parse(f"x{separator}y\n" + "".join(f"1{separator}{words}\n" for words in prose))["y"] == prose
    notes = "x;note\n" + '1,5;"one\ntwo, three, four"\n' * 150  # The first 200 lines end inside a cell.
    assert parse(notes.replace(";", separator)) == {"x": [1.5] * 150, "note": ["one\ntwo, three, four"] * 150}


@pytest.mark.parametrize("cell", [r"C:\\data", r"\\server\share", "C:\\data\\"])
def test_backslashes_stay_unless_they_escape_a_quote(column, cell):
    assert column([cell, "other"]) == [cell, "other"]


@pytest.mark.parametrize("separator", " ^\x01")
def test_the_escape_is_found_beside_a_given_separator(parse, separator):
    text = 'x,y\n1,"a\\"b\\"\nc"\n'.replace(",", separator)
    assert parse(text, separator=separator) == {"x": [1], "y": ['a"b"\nc']}


def test_a_separator_in_some_cells_makes_no_columns(parse):
    assert parse("x\n1,5\n2\n3\n") == {"x": [1.5, 2, 3]}
    assert parse("x,y\n1;2;3;4,5\n7;8,6\n") == {"x": ["1;2;3;4", "7;8"], "y": [5, 6]}


def test_awkward_text_stays_as_written(parse):
    assert parse("x,y\n#1,'s-Hertogenbosch\n" + '"a ""b""\nc",a|b;c|d\n') == {
        "x": ["#1", 'a "b"\nc'],
        "y": ["'s-Hertogenbosch", "a|b;c|d"],
    }
    assert parse('x,y\n"a \\"b\\" c",1\n') == {"x": ['a "b" c'], "y": [1]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,Rome\n", "Line: 5.*1,Rome"),
        (CLEAN + "1,Rome,2,No,extra\n", "Line: 5"),
        (CLEAN + '1,"Rome,2,No\n2,Bern,3,No\n', "Line: 5"),
        ("a,b\n1,2\n" + "1,2,3\n" * 3, "Line 1 .* does not fit"),
        ("a,b\n" + "1,2,3\n" * 3, "data.csv.skip_rows"),
        ("oops,1.5\n2,2.5\n3,3.5\n", "data.csv.header"),
        ("a,b\n1,2,5\n2,3,5\n3,4,5\n", "Line 1 .* does not fit"),
        ("time y\n2027-01-01 10:00 0\n2027-01-02 10:00 1\n", "Line 1 .* does not fit"),
        ('"id" "time"\n"a" 2027-01-01 10:00:00\n"b" 2027-01-02 10:00:00\n', "Line 1 .* does not fit"),
        ("a,b\n1,x\0\n", "has a NUL byte"),
        ("a;b\n1.234;x\n", "'1.234'.*data.csv.decimal"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_an_unclear_file_says_what_settles_it(parse, content, message):
    with pytest.raises(DataError, match=message):
        parse(content)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1", "+2", "\N{MINUS SIGN}3", "1 000", "'-1'"], {}, [1, 2, -3, 1000, -1]),
        ([str(2**53 + 1), ""], {}, [2**53 + 1, None]),
        (
            ["1,234.5", "1,000", "1e+3", ".5", "12.", "1,23,456"],
            {},
            [1234.5, 1000.0, 1000.0, 0.5, 12.0, 123456.0],
        ),
        (["1.234,5", "1.000", "2,500"], {}, [1234.5, 1000.0, 2.5]),
        (["1.234"], {}, [1.234]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1", "oops", "-999"], {"missing": ["oops", -999]}, [1, None, None]),
        (["1", "NA"], {"text": "x"}, ["1", "NA"]),
        (["1" * 20, "2" * 20], {}, ["1" * 20, "2" * 20]),
        (["0", "1", "2", "3+"] * 5, {}, ["0", "1", "2", "3+"] * 5),
        (["10.0.0.1", "1.2.3", "None"], {}, ["10.0.0.1", "1.2.3", "None"]),
        (["TRUE", "false", ""], {}, [True, False, None]),
        (["2027-01-02", "2027/1/3", ""], {}, [date(2027, 1, 2), date(2027, 1, 3), None]),
        (["01/02/2027", "13/02/2027"], {}, [date(2027, 2, 1), date(2027, 2, 13)]),
        (["1/2/27", "2/13/27"], {}, [date(2027, 1, 2), date(2027, 2, 13)]),
        (["01.02.2027"], {"date_format": "%d.%m.%Y"}, [date(2027, 2, 1)]),
        (["2027y032"], {"date_format": "%Yy%j"}, [date(2027, 2, 1)]),
        (["2-Jan-2027", "Feb 3, 2027"], {}, [date(2027, 1, 2), date(2027, 2, 3)]),
        (["1/13/2027 1:05 PM"], {}, [datetime(2027, 1, 13, 13, 5)]),
        (
            ["2027-01-02 03:04:05.5", "2027-01-03"],
            {},
            [datetime(2027, 1, 2, 3, 4, 5, 500000), datetime(2027, 1, 3)],
        ),
        (["2027-01-02T03:00+01:00", "2027-01-02T02:00Z"], {}, [datetime(2027, 1, 2, 2, tzinfo=UTC)] * 2),
    ],
)
def test_cells_become_values(column, cells, options, values):
    found = column(cells, **options)
    assert found == values and type(found[0]) is type(values[0])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*MANY, "12O"], "'12O' in data row 61 of .*a.csv.*data.csv.missing"),
        ([*MANY, *["unknown"] * 100], "'unknown'.*data.csv.missing"),
        ([*MANY, "07"], "'07' in data row 61"),
        (["0", "1", "1", "x"], "'x' in data row 4"),
        (["5%", "6.5%"], "'5%'.*data.csv.text"),
        (["5.5 kg", "6 kg"], "'5.5 kg'"),
        (["1,234"], "data.csv.decimal"),
        (["1.5", "2.5", "3,5"], "'3,5' in data row 3"),
        (["01/02/2027"], "day first or month first.*data.csv.date_format"),
        (["13/02/2027", "02/13/2027"], "do not agree"),
        (["2027-01-02 03:00", "2027-01-02 03:00Z"], "do not agree"),
        (["2027-02-30"], "'2027-02-30' is not a real date"),
        (["2027-02-01", "2027-02-02", "soon"], "'soon' in data row 3"),
    ],
)
def test_an_unclear_cell_is_named(column, cells, message):
    with pytest.raises(DataError, match=message):
        column(cells)


@pytest.mark.parametrize("level", ["New York", "New\N{NO-BREAK SPACE}York"])
def test_cells_are_spelt_as_the_models_levels_are(tmp_path, level):
    (tmp_path / "a.csv").write_text("city,x\nNew\N{NO-BREAK SPACE}York,1\nOslo,2\n", encoding="utf-8")
    heard = []
    with events.listening(heard.append):
        source = source_of(tmp_path / "a.csv", tmp_path / "scratch", uses=Uses(levels={"city": [level]}))
    assert table_of(source)["city"].to_pylist() == [level, "Oslo"]
    assert "such as 'Oslo' are scored as an unknown category" in heard[0]["message"]


def test_many_files_agree_on_types(tmp_path):
    (tmp_path / "1.csv").write_text("x,code,late\n1,120,\n")
    (tmp_path / "2.tsv").write_text("late\tcode\tx\nsoon\t007\t2.5\n")
    (tmp_path / "3.csv").write_text("x,code,late\n")
    assert read(tmp_path).to_pydict() == {"x": [1, 2.5], "code": ["120", "007"], "late": [None, "soon"]}
    assert read(tmp_path, [["x", ">", 2]])["code"].to_pylist() == ["007"]
    (tmp_path / "4.csv").write_text("x,code\n1,120\n")
    with pytest.raises(DataError, match=r"'late' is absent from .*4.csv"):
        read(tmp_path)


def test_a_long_file_is_typed_by_all_its_rows(tmp_path):
    path, size = tmp_path / "a.csv", 400_000
    lines = "n,x,note\n" + "".join(f"{i},{i}.5,{'word' * 10}\n" for i in range(size))
    path.write_text(f"{lines}0.5,{size}.5,last\n")
    table = table_of(source_of(path, tmp_path / "scratch"), ["n", "x"], size)
    assert table.to_pydict() == {"n": [*range(size), 0.5], "x": [i + 0.5 for i in range(size + 1)]}
    assert len(list(tmp_path.rglob("*.parquet"))) > 1
    for line, message in {"1,oops,last": "'oops' in data row 400,001", "1": "Line: 400002"}.items():
        path.write_text(f"{lines}{line}\n")
        with pytest.raises(DataError, match=message):
            read(path)


def test_a_signed_link_is_read_and_never_shown(s3):
    file = Location(*s3) / "a.csv"
    file.fs.pipe_file(file.path, RESAVED["tabs"].encode(), ACL="public-read")
    heard = []
    with events.listening(heard.append):
        assert read(f"{s3[1]['endpoint_url']}/{file.path}?sig=hush").to_pydict() == VALUES
    assert "In a.csv, " in str(heard) and "hush" not in str(heard)


def test_a_saved_index_is_marked(tmp_path):
    pd.DataFrame({"x": [5, 6]}).to_csv(tmp_path / "a.csv")
    source = source_of(tmp_path / "a.csv", tmp_path / "scratch[1]")
    assert (source.schema.names, source.index_columns) == (["Unnamed: 0", "x"], ["Unnamed: 0"])


def test_bad_options_are_refused(parse):
    for options in ({"seperator": ";"}, {"separator": ";;"}, {"encoding": "ansi-ish"}, {"date_format": "%Q"}):
        with pytest.raises(ValidationError):
            CsvOptions(**options)
    with pytest.raises(JobError, match="Did you mean 'shop'"):
        parse(CLEAN, text=["shp"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Attrition_train_validation.CSV", {}),
        ("BostonHousing.csv", {}),
        ("bank.csv", {"sep": ";"}),
        ("creditcard_sample.csv", {}),
        ("mammography.csv", {"names": [f"column{i}" for i in range(7)], "quotechar": "'"}),
        ("titanic/train.csv", {}),
        ("titanic/test.csv", {}),
    ],
)
def test_public_files_read_as_pandas_reads_them_when_told_how(datasets, name, options):
    expected = pd.read_csv(datasets / name, engine="pyarrow", **options)
    expected = expected.apply(lambda column: column.str.strip() if column.dtype.kind == "O" else column)
    pd.testing.assert_frame_equal(read(datasets / name).to_pandas(), expected, check_exact=True)


@pytest.mark.parametrize("name", ["Book1.XLSX", "rows.json", "rows.jsonl"])
def test_another_format_is_not_called_damaged(parse, name):
    with pytest.raises(DataError, match=f"{name} is neither CSV nor Parquet. Save it as"):
        parse("some bytes", name)


def test_text_is_read_whatever_its_name(parse, tmp_path):
    assert parse(CLEAN, "a.trn") == parse(CLEAN, "000000_0") == VALUES
    assert parse(CLEAN.encode("utf-16"), "b.trn", encoding="utf-16") == VALUES
    assert parse(gzip.compress(CLEAN.encode()), "c.trn.gz", separator=",") == VALUES
    pd.DataFrame(VALUES).to_parquet(tmp_path / "000001_0")
    assert read(tmp_path / "000001_0", separator=",").to_pydict() == VALUES
    with pytest.raises(DataError, match="not Parquet"):
        parse(b"ORC\0\0", "000002_0")
