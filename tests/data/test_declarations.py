"""What ARFF, KEEL and Parquet files declare is taken as declared. The ARFF forms are those of Weka's specification."""

import numpy as np
import pandas as pd
import pytest

from svmbench.errors import InputError

HEADER = "@relation plants\n@attribute height numeric\n@attribute tone {pale,mid,dark}\n@attribute sort {x,y}\n@data\n"
ROWS = "1.5,pale,x\n0,mid,y\n?,dark,x\n4.5,pale,y\n"


def cells(dataset):
    """The table again, from the dataset."""
    (names,) = dataset.schema.categories.values()
    columns = dataset.numbers[:, 0], dataset.categories[:, 0], dataset.labels
    return [(None if np.isnan(x) else x, names[code], dataset.classes[y]) for x, code, y in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROWS,
        HEADER.replace("\n", " % it's {a} remark\n") + ROWS,
        HEADER + ROWS.replace("\n", " % seen, 'twice\n"),
        HEADER.replace(" {", "\n  {").replace(",mid,", ",\n mid ,\n") + ROWS,
        HEADER.replace(" ", "\t") + ROWS.replace(",", "\t"),
        HEADER + ROWS.replace(",", " , "),
        HEADER + ROWS.replace("\n", ", {3}\n"),
        HEADER.replace("pale", "'pale'") + ROWS.replace("mid", '"mid"').replace("dark", r"'d\u0061rk'"),
        HEADER + "{0 1.5}\n{1 mid, 2 y}\n{0 ?, 1 dark}\n{0 4.5, 2 y}, {2}\n",
        HEADER + "1.5,pale,x\n{1 mid, 2 y}\n?,dark,x\n{0 4.5, 2 y}\n",
        HEADER + "{0 1.5}\n0,mid,y\n?,dark,x\n{0 4.5, 2 y}\n",
        HEADER.replace("numeric", "real[0.0,9.0]") + ROWS.replace("?", "<null>"),
    ],
)
def test_arff_forms(content, load):
    expected = [(1.5, "pale", "x"), (0, "mid", "y"), (None, "dark", "x"), (4.5, "pale", "y")]
    assert cells(load(content)) == expected


def test_weights_that_differ_are_said_not_to_be_used(load):
    assert "different weights" in " ".join(load(HEADER + ROWS.replace("x\n", "x,{2}\n")).summary.notes)


def test_keel_names_the_inputs_and_the_output(load):
    content = HEADER.replace("@data", "@inputs height\n@outputs tone\n@data") + ROWS
    summary = load(content).summary
    assert (summary.label, summary.features, summary.dropped[0].name) == ("tone", 1, "sort")
    assert load(content, keep="sort").summary.features == 2
    with pytest.raises(InputError, match="several outputs"):
        load(content.replace("@outputs tone", "@outputs tone, sort"))


def arff(table):
    values = ",".join(f"'{value}'" for value in table.sort.unique())
    header = f"@relation r\n@attribute height real\n@attribute tone {{{values}}}\n@attribute sort {{{values}}}\n@data\n"
    return header + "".join(f"{x},'{tone}','{sort}'\n" for x, tone, sort in table.to_numpy())


@pytest.mark.parametrize(
    "values", [["EU", "NA", "?"], ["Low", "low", "low."], ["01", "1", "1.0"], ["1.1", "1.10", "2"]]
)
@pytest.mark.parametrize("form", [arff, pd.DataFrame.to_parquet, lambda f: f.astype({"sort": "category"}).to_parquet()])
def test_declared_values_stay_apart(values, form, load):
    table = pd.DataFrame({"height": np.arange(9) / 4, "tone": np.repeat(values, 3), "sort": values * 3})
    assert cells(load(form(table))) == [tuple(row) for row in table.to_numpy()]


def test_measurements_that_are_declared_as_text_are_asked_about(frame, load):
    with pytest.raises(InputError, match="declares 'income' to be text"):
        load(frame.assign(income=frame.income.fillna(0).astype(str)).to_parquet())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1.5,pale\n", "Line 6 .* 2 values for 3 attributes"),
        (HEADER + "1.5,'pale,x\n", "Line 6 .* never closed"),
        (HEADER + "{0 1.5, 3 x}\n", "Line 6 .* indices from 0 to 2"),
        (HEADER + "{0 1.5, 0 2}\n", "different indices"),
        (HEADER.replace("tone", "height"), "Line 3 .* used twice"),
        (HEADER.replace("numeric", "relational"), "multi-instance"),
        (HEADER.replace("height", "its height"), "needs quotes"),
        (HEADER.replace("@data\n", "") + ROWS, "no @data line"),
        (HEADER, "no rows"),
    ],
)
def test_bad_arff_is_explained(content, message, load):
    with pytest.raises(InputError, match=message):
        load(content)
