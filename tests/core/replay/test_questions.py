import gzip
import io
import json

import pytest
from msgspec.structs import replace

from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.replay.questions import Question, assign, read_questions
from tests.support.chats import reply, user

ASKED, NEEDED = "Where is Zoë, now?", "She moved to Zürich; it suits her, she says."
ROW = {"question": ASKED, "needs": [NEEDED]}
CSV = f'question,needed text\n"{ASKED}","{NEEDED}"\n'


@pytest.mark.parametrize(
    "data",
    [
        CSV.encode(),
        CSV.partition("\n")[2].encode(),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.encode("cp1252"),
        f"sep=,\nMy questions\n\n{CSV}".encode(),
        f"```csv\n{CSV}```\n".encode(),
        f"Question\tNeeds\r\n{ASKED}\t{NEEDED}\r\n\r\n".encode("utf-16"),
        f'Question;Needs\n{ASKED};"{NEEDED}"\n;\n'.encode(),
        f'id,needs,question\n1,"{NEEDED}","{ASKED}"'.encode(),
        json.dumps(ROW).encode(),
        json.dumps([ROW | {"needs": NEEDED}], indent=2).encode(),
        gzip.compress(json.dumps({"id": "a", "questions": [ROW]}).encode() + b"\n"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_question(data):
    assert read_questions(io.BytesIO(data), "questions") == [Question(ASKED, (NEEDED,))]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"question,needs\n", "no question"),
        ("question,needs\n\nWhat is the budget?,£24,500\n".encode(), "Line 3 has more than 2 columns"),
        (b"Who?,Ann\nWhat is the budget?,24,500\n", "Line 2 has more than 2 columns"),
        (b"Where is she?\n", "does not give the text"),
        (b'{"messages": []}', "question is missing"),
        (json.dumps(ROW).encode() + b"\n{broken\n" + json.dumps(ROW).encode(), "2"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(data, cause):
    with pytest.raises(FormatError, match=f"mine.csv.*{cause}"):
        read_questions(io.BytesIO(data), "mine.csv")


def test_a_question_goes_to_the_sessions_that_hold_its_text():
    chats = [replace(as_session([user(text), reply("I’m  FINE.")]), id=text) for text in ("one", "two")]
    both, second, neither = Question("?", ("i'm fine",)), Question("?", ("fine",), chat="two"), Question("?", ("ill",))
    assert assign([both, second, neither], chats) == ({"one": [both], "two": [both, second]}, [neither])
    with pytest.raises(SpecError, match="“ill”"):
        assign([neither], chats)
