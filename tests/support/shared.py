"""The public data that `python -m benchmarks.download` fetches. Tests that need it skip where it is absent."""

from pathlib import Path

import pytest

from benchmarks.common import data_folder

ROOT = Path(__file__).resolve().parents[2]
DATA = data_folder()
TRANSCRIPTS = DATA / "transcripts"

needs_data = pytest.mark.data  # its arguments name the parts needed; by default the transcripts and the corpus
