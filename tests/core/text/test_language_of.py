import subprocess
import sys

import pytest

from ctxlab.core.text.language import language_of


@pytest.mark.parametrize(
    "text",
    [
        "Tôi sống ở Hà Nội.",
        "Bydlím v Praze a nemám auto.",
        "Minulla ei ole autoa.",
        "Nincs autóm, és vonattal járok.",
        "Saya tidak punya mobil.",
        "El puerto es 8080.",
    ],
)
def test_other_languages_in_the_latin_script_are_not_english(text):
    assert language_of(text) == "other"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "OK",
        "Done.",
        "i love papayas !",
        "Ask José about the Gniewkowo office.",
        "def main(argv): return parse(argv[1:])",
        "/testbed/moto/acmpca/__init__.py",
        "2026-01-16 12:00:01 ERROR db.pool: timeout after 30s",
        "half an emoji \ud83d",
    ],
)
def test_short_english_code_and_log_lines_are_english(text):
    assert language_of(text) == "english"


def test_the_identifier_is_imported_on_first_use():
    code = "import sys, ctxlab.core.text.language; sys.exit('py3langid' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
