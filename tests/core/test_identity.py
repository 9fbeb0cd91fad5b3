import pytest

from ctxlab.core.identity import title_of
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import user


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        ("## Task\nFix **the rounding** in `total_due`.", "Task Fix the rounding in total_due."),
        ("> See [the plan](https://example.com/plan)", "See the plan"),
        (
            "src/**/*.py __init__.py #12 2**3 4**5",
            "src/**/*.py __init__.py #12 2**3 4**5",
        ),
    ],
)
def test_a_title_has_no_markdown_marks(typed, title):
    assert title_of(as_session([user(typed)]).messages) == title
