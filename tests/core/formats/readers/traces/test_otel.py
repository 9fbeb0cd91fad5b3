import json

from ctxlab.core.model import Media, Usage
from tests.support.cases import case
from tests.support.transcripts import (
    ANSWER,
    ASK,
    otlp_span,
    read_one,
    session_texts,
)


def test_every_otel_envelope_and_spelling():
    request = {"contents": [{"role": "user", "parts": [{"text": ASK}]}]}
    spellings = [
        {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.text": ASK,
            "llm.output_messages.0.message.content": ANSWER,
            "llm.token_count.prompt": "9",
        },
        {
            "gcp.vertex.agent.llm_request": json.dumps(request),
            "gcp.vertex.agent.llm_response": json.dumps({"content": {"parts": [{"text": ANSWER}]}}),
            "gen_ai.usage.input_tokens": "9",
        },
    ]
    for found in spellings:
        span = otlp_span("s1", "", 0, **found)
        for envelope in (
            [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}],
            {"batches": [{"instrumentationLibrarySpans": [{"spans": [span]}]}]},
            {"data": [{"spans": [{"spanID": "s1", "tags": [{"key": k, "value": v} for k, v in found.items()]}]}]},
            {"spans": [{"context": {"trace_id": 2**100, "span_id": 1}, "attributes": found}]},
        ):
            session = read_one(envelope)
            assert (session_texts(session), session.messages[1].usage) == ([ASK, ANSWER], Usage(9))


def test_structured_attributes():
    assert [message.text for message in case("otel-structured.json").messages] == ["Is it open?", "Until six."]


def test_a_blob_is_media_and_cache_writes_are_read():
    prompt = [{"role": "user", "parts": [{"type": "blob", "modality": "image", "content": "QUJD" * 1000}]}]
    attributes = {
        "gen_ai.input.messages": prompt,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.cache_write.input_tokens": 60,
    }
    ask, reply = read_one({"spans": [{"spanId": "s", "attributes": attributes}]}).messages
    assert (ask.parts, reply.usage) == ((Media("image", 0),), Usage(100, 0, 0, 60))
