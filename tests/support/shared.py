"""The reference data that lies beside the checkout. Tests that need it skip where it is absent."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
TRANSCRIPTS = DATA / "transcripts"

needs_data = pytest.mark.data
