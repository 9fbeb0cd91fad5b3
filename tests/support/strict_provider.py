"""A stand-in provider that refuses invalid requests, keeps what it received byte for byte, and can misbehave."""

import gzip
import json
import socket
import struct
from collections import deque
from email.message import Message
from typing import NamedTuple

import zstandard

from tests.support.provider_rules import anthropic_refusals, openai_refusals, responses_refusals
from tests.support.provider_server import Handler, ProviderServer, Reply

MANY_SHELVES = "abcdefghijklmnopqrstuvwx"  # a shelf with a small letter gives 4,000 tokens, so `distill` cuts these
UNPACK = {"gzip": gzip.decompress, "zstd": lambda body: zstandard.ZstdDecompressor().decompressobj().decompress(body)}


class Received(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes


def refusals(path, body):
    if body.get("previous_response_id") or "previous_message_id" in body.get("thread", {}):
        return []  # the calls that it answers are in the history that the server holds
    if path.endswith("/responses"):
        return responses_refusals(body["input"]) if isinstance(body["input"], list) else []
    return (anthropic_refusals if path.endswith("/messages") else openai_refusals)(body["messages"])


class _Strict(Handler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.received.append(Received(self.command, self.path, self.headers, raw))
        if self.server.acts:
            return self.server.acts.popleft()(self)
        path = self.path.partition("?")[0]
        if self.command != "POST" or not path.endswith(("/messages", "/completions", "/responses")):
            return self.send(404, "application/json", "{}")
        try:
            body = json.loads(UNPACK.get(self.headers.get("content-encoding"), bytes)(raw))
            problems = refusals(path, body) + self.server.also_refuses(body)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            problems = [repr(error)]
        if not problems:
            return self.answer(body)
        self.server.refused.append(problems)
        error = {"type": "invalid_request_error", "message": "; ".join(problems)}
        return self.send(400, "application/json", json.dumps({"type": "error", "error": error}))

    do_GET = do_DELETE = do_POST

    def begin(self, status=200, **headers):
        """Start an answer that is sent in chunks."""
        self.send_response(status)
        for name, value in ({"content_type": "text/event-stream", "transfer_encoding": "chunked"} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
        self.rfile.close()
        self.connection.close()


class StrictProvider(ProviderServer):
    """Each of `acts` is given the handler of one request, in place of the usual answer."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(_Strict)
        self.received, self.refused, self.acts = [], [], deque()
        self.also_refuses = lambda body: []

    def script_loop(self, shelves="ABCD"):
        self.say(*(Reply(tool=("look", {"shelf": shelf})) for shelf in shelves), "All are full.")


def look(shelf: str) -> str:
    """Say what is on a shelf."""
    lines = range(400 if shelf.islower() else 0)
    return f"shelf-{shelf} " + "full " * 200 + "".join(f"\njar {n} of shelf {shelf} holds some plum jam" for n in lines)


def shelves_in(request):
    """Those whose output the request holds whole."""
    text = json.dumps(request)
    return "".join(shelf for shelf in "ABCDEFGH" + MANY_SHELVES if json.dumps(look(shelf).strip())[1:-1] in text)
