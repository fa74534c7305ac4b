"""One table, saved in the many ways that people and programs save it."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from svmbench.errors import InputError


def text(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def workbook(frame, **options):
    buffer = io.BytesIO()
    frame.to_excel(buffer, index=False, **options)
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def arff(frame):
    declarations = (
        "% A comment\n@RELATION people\n@attribute\tincome integer\n@attribute visits real [0, 30]\n"
        "@attribute city {'Zürich', 'São Paulo', 'Paris, Texas'}\n@attribute left {yes,no}\n@data\n"
    )
    rows = frame.assign(city="'" + frame.city + "'").astype(object).fillna("?").to_numpy()
    return declarations + "".join(",".join(map(str, row)) + "\n" for row in rows)


def with_thousands(frame, marks):
    written = frame.income.map(lambda x: f"{x:,.2f}".translate(str.maketrans(",.", marks)), na_action="ignore")
    return frame.assign(income=written)


FORMS = {
    "clean": text,
    "tabs": lambda f: text(f, sep="\t"),
    "bars": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f, sep=" ", na_rep="NA"),
    "runs of spaces": lambda f: text(f, sep=";", na_rep="?", quoting=csv.QUOTE_ALL).replace(";", "   "),
    "semicolons": lambda f: text(f, sep=";"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "decimal commas and tabs": lambda f: text(f, sep="\t", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "thousands commas": lambda f: text(with_thousands(f, ",.")),
    "thousands points": lambda f: text(with_thousands(f, ".,"), sep=";"),
    "thousands spaces": lambda f: text(with_thousands(f, "\xa0,"), sep=";"),
    "typographic minus": lambda f: text(f).replace("-", "−"),
    "no header": lambda f: text(f, header=False),
    "numbered header": lambda f: text(f.set_axis(range(4), axis=1)),
    "header as a comment": lambda f: "# " + text(f, sep=" ", na_rep="nan"),
    "line break in the header": lambda f: text(f.rename(columns={"income": "income\n(€)"})),
    "byte-order mark": lambda f: text(f).encode("utf-8-sig"),
    "Windows-1252": lambda f: text(f).encode("cp1252"),
    "UTF-16": lambda f: text(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda f: text(f).encode("utf-16-le"),
    "CRLF": lambda f: text(f, lineterminator="\r\n"),
    "CR below a title": lambda f: "Customers\r\r" + text(f, lineterminator="\r"),
    "titles": lambda f: "Customers, 2024\nExported by the shop\n\n" + text(f),
    "title as wide as the table": lambda f: "Shop, north, final, v2\n\n" + text(f),
    "padded title": lambda f: "Customers,,,\n,,,\n" + text(f),
    "separator line": lambda f: "sep=;\n" + text(f, sep=";"),
    "empty rows": lambda f: text(f).replace("\n", "\n\n", 5) + "  \n,,,\n\n",
    "trailing separator": lambda f: text(f).replace("\n", ",\n"),
    "padding": lambda f: text(f, sep=";").replace(";", " ; "),
    "space before quotes": lambda f: text(f, sep=";", quoting=csv.QUOTE_ALL).replace(";", ", "),
    "single quotes": lambda f: text(f, quotechar="'"),
    "question marks": lambda f: text(f, na_rep="?"),
    "NA": lambda f: text(f, na_rep="NA"),
    "another letter case": lambda f: text(f).replace("Zürich", "ZÜRICH", 2).replace("yes", "Yes", 1),
    "separate accents": lambda f: text(f).replace("ü", "u\u0308", 3),
    "saved index": lambda f: text(f, index=True),
    "R's row names": lambda f: text(f, index=True, sep=" ", na_rep="NA").removeprefix(" "),
    "totals row": lambda f: text(f) + "Total,900,,\n",
    "gz": lambda f: gzip.compress(text(f).encode()),
    "bz2": lambda f: bz2.compress(text(f).encode()),
    "xz": lambda f: lzma.compress(text(f).encode()),
    "zip": lambda f: zipped({"a.csv": text(f)}),
    "zip from a Mac": lambda f: zipped({"d/": "", "d/a.xlsx": workbook(f), "__MACOSX/d/._a.xlsx": "x"}),
    "frames joined by pandas": lambda f: text(f.set_axis([0, 1, 2, 0], axis=1)),
    "ARFF": arff,
    "ARFF with CR, packed": lambda f: gzip.compress(arff(f).replace("\n", "\r").encode()),
    "Parquet": lambda f: f.to_parquet(),
    "Parquet with an index": lambda f: f.set_index(f.visits.rename("key") + 1).to_parquet(),
    "xlsx": workbook,
    "xlsx off the corner": lambda f: workbook(f, startrow=2, startcol=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(form, frame, load, assert_is_frame):
    assert_is_frame(load(FORMS[form](frame)))


def test_the_hash_follows_the_data_and_not_its_form(frame, load):
    clean = load(frame).content_hash
    assert {load(FORMS[form](frame)).content_hash for form in ("decimal commas", "xlsx", "ARFF")} == {clean}
    assert load(frame.assign(visits=frame.visits[::-1].to_numpy())).content_hash != clean


@pytest.mark.skipif(pd.__version__ < "3", reason="older pandas rounds the last digit")
def test_seventeen_digits_are_read_exactly(load):
    values = np.random.default_rng(0).normal(size=300) * 10.0 ** np.resize(np.arange(-20, 20), 300)
    assert load(pd.DataFrame({"x": values, "y": [0, 1] * 150})).numbers.ravel().tolist() == values.tolist()


@pytest.mark.parametrize("names", [[0, 1, 2, 0], [900, 880, 860, "kind"], [1.5, 2.5, 3.5, "kind"], [0, 0, 1, 0]])
@pytest.mark.parametrize("rows", [8, 60])
def test_a_header_of_numbers_is_no_row(names, rows, load):
    X = np.random.default_rng(0).normal(50, 5, size=(rows, 3)).round(1)
    content = text(pd.DataFrame(X).assign(y=np.arange(rows) % 2), header=list(map(str, names)))
    assert load(content).numbers.tolist() == X.tolist()


@pytest.mark.parametrize("first", ["2021,2022,2023,0", "48.5,47.5,52.5,kind"])
def test_a_first_row_that_may_be_names_is_asked_about(first, load):
    X = np.random.default_rng(0).normal(50, 5, size=(40, 3)).round(1)
    labels = ["a", "b"] if first.endswith("kind") else [0, 1]
    content = first + "\n" + text(pd.DataFrame(X).assign(y=labels * 20), header=False)
    with pytest.raises(InputError, match=r"names or data\. Set `header`"):
        load(content)
    assert [load(content, header=header).summary.rows for header in (True, False)] == [40, 41]


def test_formulas_count_by_their_saved_values(load):
    table = pd.DataFrame({"x": [1.5, 2.5, 3.5, 4.5], "twice": [f"=2*A{row}" for row in range(2, 6)], "y": [*"aabb"]})
    with pytest.raises(InputError, match="formulas, such as the one in B2, have no saved values"):
        load(workbook(table))
    with zipfile.ZipFile(io.BytesIO(workbook(table))) as archive:
        parts = {
            name: re.sub(r"A(\d)</f><v ?/?>(</v>)?", r"A\1</f><v>\1</v>", archive.read(name).decode())
            for name in archive.namelist()
        }
    assert load(zipped(parts)).numbers[:, 1].tolist() == [2, 3, 4, 5]


def test_the_only_accent_may_come_late(load):
    content = "x,y\n" + "1.5,no\n2.5,yes\n" * 30_000 + "3.5,peut-être\n" * 2
    for encoding in ("cp1252", "utf-8"):
        assert load(content.encode(encoding)).classes == ("no", "peut-être", "yes")


def test_the_fullest_worksheet_is_read_unless_one_is_named(frame, load, assert_is_frame):
    book, buffer = openpyxl.load_workbook(io.BytesIO(workbook(frame))), io.BytesIO()
    small = book.create_sheet("small", 0)
    for row in [("x", "y"), (1.5, "a"), (2.5, "a"), (0.5, "b"), (4, "b")]:
        small.append(row)
    book.save(buffer)
    assert_is_frame(load(buffer.getvalue()))
    assert load(buffer.getvalue(), sheet="small").numbers.ravel().tolist() == [1.5, 2.5, 0.5, 4]
    with pytest.raises(InputError, match="Did you mean 'small'"):
        load(buffer.getvalue(), sheet="smal")


@pytest.mark.parametrize(
    ("form", "settings"),
    [
        (lambda f: text(f, sep=":"), {"delimiter": ":"}),
        (lambda f: text(f, quotechar="%"), {"quote": "%"}),
        (lambda f: text(f).encode("mac_roman"), {"encoding": "mac_roman"}),
        (lambda f: "1,2,Zürich,no\n" + text(f), {"skip_rows": 1}),
        (lambda f: text(f, header=["7", "3", "Zürich", "no"]), {"header": True}),
        (lambda f: text(f).replace("\n", "\n€,times,name,flag\n", 1), {"header_rows": 2}),
        (lambda f: text(f, sep="\t").replace("\n", "\nc\tc\td\td\n\t\t\tclass\n", 1), {"header_rows": 3}),
        (lambda f: text(f, na_rep="-"), {"missing": "-"}),
        (lambda f: text(f, na_rep="-999.0"), {"missing": -999}),
        (lambda f: f.fillna(-999).to_parquet(), {"missing": -999}),
        (lambda f: "@relation is a title\n" + text(f), {"format": "csv"}),
    ],
)
def test_every_guess_can_be_overruled(form, settings, frame, load, assert_is_frame):
    assert_is_frame(load(form(frame), **settings))


@pytest.mark.parametrize(
    ("cell", "separator", "as_decimals", "as_thousands"),
    [('"1,250"', ",", ",", "."), ("1.250", ";", ".", ",")],
)
def test_a_mark_that_could_be_either_is_asked_about(cell, separator, as_decimals, as_thousands, load):
    content = "x;y\n".replace(";", separator) + f"{cell}{separator}a\n7{separator}b\n" * 3
    with pytest.raises(InputError, match=r"'1[.,]250' could stand for decimals or thousands.*`decimal`"):
        load(content)
    assert load(content, decimal=as_decimals).numbers[0, 0] == 1.25
    assert load(content, decimal=as_thousands).numbers[0, 0] == 1250


def test_a_test_file_is_matched_by_column_name(frame, load, assert_is_frame):
    test = frame[50:].rename(columns=str.upper).iloc[:, ::-1]
    dataset = load(frame[:50], test=text(test, sep="\t"))
    assert_is_frame(dataset)
    assert dataset.train_rows == 50
    with pytest.raises(InputError, match="test file lacks the column 'visits'"):
        load(frame[:50], test=test.drop(columns="VISITS"))


def test_decimal_commas_hold_across_both_files(frame, load, assert_is_frame):
    train, test = text(frame[:50], sep=";", decimal=","), text(with_thousands(frame[50:], ".,"), sep=";")
    assert_is_frame(load(train, test=test))
