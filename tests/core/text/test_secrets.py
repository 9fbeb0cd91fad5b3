import base64
import json
import random

import pytest

from ctxlab.core.text.secrets import MASK, masked, masked_piece, secrets_in

# Built from pieces, so that no scanner takes this file for a leak.
BODY = "Zq8x" * 9
SECRETS = [
    ("export ANTHROPIC_API_KEY={}", f"sk-ant-api03-{BODY}"),
    ("client = OpenAI(api_key='{}')", f"sk-{BODY}"),
    ("git clone https://me:{}@example.com/repo", "hunter2"),
    ("the id is {} in eu-west-1", "AKIA" + "Z7" * 8),
    ("use {}.", f"ghp_{BODY}"),
    ("Authorization: Bearer {}", f"x9{BODY}"),
    ("cookie {}", f"eyJhbGciOiJIUzI1NiJ9.eyJ{BODY}.{BODY}"),
    ("sendgrid {}", f"SG.{BODY[:22]}.{(BODY * 2)[:43]}"),
    ('{{"password": "{}"}}', "correcthorse"),
    ("DB_PASSWORD={}", "postgres"),
    ("my password is {} by the way", "tr0ub4dor"),
    ("aws_secret_access_key = {}", f"{BODY}/K7M"),
    ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{BODY}\n{BODY}==\n"),
    ("a title that was cut: {}…", "sk-ant-api03-Zq8"),
]


@pytest.mark.parametrize(("text", "secret"), SECRETS)
def test_a_secret_is_masked_and_json_stays_json(text, secret):
    whole, hidden = f"one\n{text.format(secret)}\ntwo", f"one\n{text.format(MASK)}\ntwo"
    assert masked(whole) == hidden
    assert json.loads(masked(json.dumps(whole))) == hidden
    assert json.loads(json.loads(masked(json.dumps(json.dumps(whole))))) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "truncate:max_tokens=2000+distill",
        "token = get_token(user1)",
        "password: str",
        'password = os.environ["DB_PASSWORD"]',
        'api_key: "${API_KEY}"',
        "commit 0a1b2c3d4e5f60718293a4b5c6d7e8f901234567",
        "task-management-for-teams-2024",
        "https://example.com:8080/a@b",
        "3f2504e0-4f89-11d3-9a0c-0305e82c3301.jsonl",
    ],
)
def test_ordinary_code_is_left_alone(text):
    assert masked(text) == text


def test_a_signature_or_an_image_is_left_alone():
    data = random.Random(0).randbytes(300_000)
    text = json.dumps([base64.b64encode(data).decode(), base64.urlsafe_b64encode(data).decode()])
    assert masked(text) == text


def test_a_secret_is_masked_where_it_comes_again_without_its_name():
    assert masked("password=tr0ub4dor\nlogin admin tr0ub4dor") == f"password={MASK}\nlogin admin {MASK}"
    assert masked_piece("tr0ub4", secrets_in("password=tr0ub4dor")) == MASK
