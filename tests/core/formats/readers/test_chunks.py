import pytest

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.readers.chunks import read_chunks
from tests.support.transcripts import (
    ANSWER,
    ASK,
    EXAMPLES,
    OUTPUT,
    gist,
    read_one,
    session_texts,
)


def test_chunks_keep_dates_priorities_and_empty_places():
    session = read_one(EXAMPLES["chunks"])
    assert gist(session) == [("user", "client", words, [], []) for words in (OUTPUT, ANSWER, ASK)]
    assert (session.messages[0].time, session.meta["priorities"]) == (1740787200.0, [2, None, None])
    assert session_texts(read_chunks(["a", "", "b"])) == ["a", "", "b"]
    with pytest.raises(FormatError, match="Chunk 1 has no text"):
        read_chunks(["a", 5])


@pytest.mark.parametrize(
    "date", ["2025/03/13", "13/03/2025", "3/13/2025 12:00 AM", "13.03.2025", "March 13, 2025", 1741824e6]
)
def test_dates_as_people_write_them_unless_ambiguous(date):
    report = formats.ReadReport()
    session = read_one([{"text": "a", "date": date}, {"text": "b", "date": "01/02/2025"}], report=report)
    assert [message.time for message in session.messages] == [1741824000.0, None]
    assert "'01/02/2025' are ambiguous" in report.notes[0].reason
