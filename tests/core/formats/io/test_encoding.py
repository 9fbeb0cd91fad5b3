import json

import pytest

from ctxlab.core import formats
from ctxlab.core.formats.io.decoding import HEAD_BYTES

TEXTS = {
    ("cp1252", "Windows-1252"): ["café", "é", "5°C", "£5 and €3", "não, ação", "Hyvää päivää", "It’s “fine” – really…"],
    ("cp932", "Shift JIS"): ["こんにちは", "はい", "テスト", "東京都に住む", "APIのポートは8080です。"],
    ("cp1251", "Windows-1251"): ["Привет", "Я живу в Москве.", "Запусти тесты в папке src"],
    ("gbk", "GBK"): ["你好", "我住在北京。", "API的端口是8080", "请运行测试并修复失败的用例。"],
}


def line(text):
    return json.dumps({"role": "user", "content": text}, ensure_ascii=False) + "\n"


def table(text):
    return f'role,content\nuser,"{text}"\n'


def log(text):
    return line("Run the tests again.") * 37 + line(text) + line("Run the tests again.") * 300


def read(tmp_path, data):
    path, report = tmp_path / "chat", formats.ReadReport()
    path.write_bytes(data)
    (session,) = formats.read(path, report)
    return [message.text for message in session.messages], [note.reason for note in report.notes]


@pytest.mark.parametrize("layout", [line, table, log])
@pytest.mark.parametrize(("encoding", "name"), TEXTS)
def test_a_code_page_is_read_with_a_note(tmp_path, layout, encoding, name):
    for text in TEXTS[encoding, name]:
        texts, notes = read(tmp_path, layout(text).encode(encoding))
        assert text in texts
        assert notes == [f"The file is not UTF-8. It was read as {name}."]


@pytest.mark.parametrize("layout", [table, log])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_with_or_without_a_mark(tmp_path, layout, mark, encoding):
    texts, notes = read(tmp_path, (mark + layout("café 😀 東京")).encode(encoding))
    assert "café 😀 東京" in texts
    assert notes == []


def test_a_stray_byte_does_not_spoil_the_rest_of_a_utf8_file(tmp_path):
    data = (line("café") + line("a?b")).encode().replace(b"?", b"\xff")
    assert read(tmp_path, data) == (["café", "a\ufffdb"], ["Some bytes are not UTF-8. Each was read as \ufffd."])


def test_a_log_that_starts_with_zeros_is_utf8(tmp_path):
    assert "café" in read(tmp_path, bytes(64) + log("café").encode())[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
@pytest.mark.parametrize("shift", ["", " "])
def test_the_head_may_end_inside_a_character(tmp_path, encoding, shift):
    text = "予算は五万円です。" * 100
    count = HEAD_BYTES // len(text)
    assert read(tmp_path, (shift + line(text) * count).encode(encoding))[0] == [text] * count


def test_a_long_line_may_leave_ascii_only_at_its_end(tmp_path):
    text = "plain " * 50_000 + "I’m at the café"
    assert read(tmp_path, log(text).encode())[0].count(text)
