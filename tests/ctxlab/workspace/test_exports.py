import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from ctxlab.workspace.exports import as_csv


def cells(data, delimiter=","):
    rows = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=delimiter)
    return [cell for row in rows for cell in row]


@given(st.text('=+-@;,"\t\r\n a', max_size=8), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whatever_the_spreadsheet_splits_on(text, delimiter):
    found = cells(as_csv(["id", "text"], [["x", text]]), delimiter)
    assert not [cell for cell in found if cell.lstrip().startswith(tuple("=+-@"))]


def test_numbers_and_plain_text_are_unchanged():
    assert cells(as_csv(["a", "b"], [[-1.5, "x = a - b; done"]])) == ["a", "b", "-1.5", "x = a - b; done"]
