import copy

import pytest

from ctxlab.core.backends.cache import MemoryCache
from ctxlab.core.errors import SpecError
from ctxlab.core.providers.chat import read_messages
from ctxlab.delta_prune import ConflictSettings, DeltaPrune
from ctxlab.embedding import SentenceTransformerEmbedding
from tests.support.llm_server import llm_server

CACHE = MemoryCache()
OLD, NEW = "The API listens on port 8080.", "The API listens on port 9090."
CHAT = [
    {"role": "user", "content": f"{OLD} Logs go to stdout.", "name": "kim"},
    {"role": "assistant", "content": "Noted."},
    {"role": "user", "content": NEW},
]


def run(strategy, messages=CHAT, remove="sentence", **options):
    before = copy.deepcopy(messages)
    result = DeltaPrune(strategy=strategy, remove=remove, cache=CACHE)(messages, **options)
    assert messages == before
    return result


@pytest.mark.model
def test_report_changes_nothing():
    result = run("report")
    (conflict,) = result.conflicts
    assert (result.messages, result.has_conflicts, result.complete, result.delta) == (CHAT, True, True, 1 / 3)
    assert (conflict.claim_a.text, conflict.claim_a.source_turn, conflict.claim_b.source_turn) == (OLD, 0, 2)


@pytest.mark.model
def test_prune_removes_the_sentence_or_the_message():
    assert run("prune").messages == [{**CHAT[0], "content": "Logs go to stdout."}, *CHAT[1:]]
    assert run("prune", remove="message").messages == CHAT[1:]


@pytest.mark.model
def test_prune_leaves_a_request_that_providers_accept():
    first, *rest = run("prune", remove="message", provider="anthropic").messages
    assert (first["role"], OLD in str(first), rest) == ("user", False, CHAT[1:])
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    chat = [
        {"role": "assistant", "content": "The card has an annual fee of $50.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "95"},
        {"role": "assistant", "content": "The card has an annual fee of $95."},
    ]
    first, *rest = run("prune", chat, "message").messages
    assert (first["tool_calls"], first.get("content") or None, rest) == ([call], None, chat[1:])


@pytest.mark.model
def test_a_breach_costs_the_reply_its_sentence_and_not_the_system_prompt():
    chat = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Hello! Returns are accepted for 90 days."},
    ]
    result = run("prune", chat, system="Returns are accepted within 30 days.")
    assert result.messages == [chat[0], {"role": "assistant", "content": "Hello!"}]
    assert (result.conflicts[0].claim_a.source_turn, result.conflicts[0].claim_b.source_turn) == (-1, 1)


@pytest.mark.model
def test_annotate_adds_a_system_message_once():
    messages = run("annotate").messages
    note = messages[2]
    assert (messages, note["role"]) == ([*CHAT[:2], note, CHAT[2]], "system")
    assert note["content"].index(OLD) < note["content"].index(NEW)
    assert run("annotate", messages).messages == messages


@pytest.mark.model
def test_annotate_for_anthropic_adds_a_block():
    *rest, last = run("annotate", system="Be brief.").messages
    assert (rest, last["content"][0]) == (CHAT[:2], {"type": "text", "text": NEW})
    assert OLD in last["content"][1]["text"]


@pytest.mark.model
def test_annotate_in_japanese():
    chat = [{"role": "user", "content": text} for text in ("私は車を持っています。", "私は車を持っていません。")]
    assert "矛盾" in DeltaPrune(locale="ja")(chat).messages[1]["content"]


@pytest.mark.model
def test_a_dismissed_conflict_is_left_alone():
    assert run("prune", dismissed={run("report").conflicts[0].key}).messages == CHAT


@pytest.mark.model
@pytest.mark.parametrize("strategy", ["prune", "annotate"])
def test_a_possible_conflict_is_listed_and_changes_nothing(strategy):
    strict = DeltaPrune(strategy=strategy, settings=ConflictSettings(threshold=1), cache=CACHE)
    result = strict(CHAT, system="Be brief.")
    (possible,) = result.possible
    assert (result.messages, result.conflicts, result.has_conflicts, result.delta) == (CHAT, [], False, 0)
    assert (possible.claim_a.source_turn, possible.claim_b.source_turn) == (0, 2)
    assert strict(CHAT, system="Be brief.", dismissed={possible.key}).possible == []
    chunks = strict.filter_chunks([OLD, NEW])
    assert (chunks.filtered_chunks, len(chunks.possible)) == ([OLD, NEW], 1)


@pytest.mark.model
def test_a_session_comes_back_as_a_session():
    assert run("prune", read_messages(CHAT)).messages.messages[0].text == "Logs go to stdout."


@pytest.mark.model
def test_chunks():
    chunks = [OLD, " ", "Lunch is at noon.", NEW]
    prune = DeltaPrune(strategy="prune", cache=CACHE)
    result = prune.filter_chunks(chunks)
    assert (result.filtered_chunks, result.delta) == (chunks[1:], 1 / 3)
    assert prune.filter_chunks(chunks, priorities=[2, 0, 0, 1]).filtered_chunks == chunks[:3]
    note, *rest = DeltaPrune(cache=CACHE).filter_chunks(chunks, priorities=[2, 0, 0, 1]).filtered_chunks
    assert rest == chunks
    assert note.endswith("Trust the earlier one.")


@pytest.mark.model
def test_with_an_llm_delta_prunes_defaults_hold(caplog):
    ports = [
        {"role": role, "content": f"The API listens on port {n}."} for n in range(10) for role in ("user", "assistant")
    ]
    with llm_server() as server:
        result = DeltaPrune(server.llm("openai"), "report", embedding=SentenceTransformerEmbedding())(ports)
    assert {claim.role for claim in result.claims} == {"user"}
    assert (len(result.conflicts), result.complete) == (30, False)
    assert "incomplete" in caplog.text


def test_empty_input():
    assert (DeltaPrune()([]).messages, DeltaPrune().filter_chunks([]).delta) == ([], 0)


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "drop"},
        {"locale": "fr"},
        {"extract_roles": ["robot"]},
        {"llm": object()},
        {"second_opinion": True},
        {"max_llm_pairs": -1},
    ],
)
def test_bad_options(options):
    with pytest.raises(SpecError):
        DeltaPrune(**options)
