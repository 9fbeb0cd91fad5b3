import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.core.text.values import agree, values_in


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("24 months", "a two-year term", True),
        ("$1,500 a month", "18k a year", True),
        ("3 pm", "15:00", True),
        ("between 10 and 15 thousand", "13,200", True),
        ("90分", "1時間半", True),
        ("$500", "500 dollars", True),
        ("March 5, 2021", "2021-03-05", True),
        ("March 5, 2021", "in 2021", True),
        ("port 8080", "port 8081", False),
        ("3 pm", "3 am", False),
        ("5 km", "5 miles", False),
        ("under 500", "twenty-one hundred", False),
        ("-18 degrees", "18 degrees", False),
        ("$500", "€500", False),
        ("in C++", "in C#", False),
        ("version 3.1", "version 3.10", False),
    ],
)
def test_which_values_agree(a, b, same):
    (first,), (second,) = values_in(a), values_in(b)
    assert agree(first, second) == agree(second, first) == same


PARTS = [
    "5",
    "-",
    "1,500",
    "3.10",
    " ",
    " ",
    "to",
    "May",
    "Sept.",
    "km",
    "$",
    "%",
    "half a",
    "pm",
    ":",
    "C#",
    "ſ",
    "İ",
    "٣",
]


@given(st.one_of(st.text(), st.lists(st.sampled_from(PARTS)).map("".join)))
def test_a_value_is_where_it_says_and_agrees_with_itself(text):
    for value in values_in(text):
        assert text[value.start : value.end] == value.text
        assert agree(value, value)
