import httpx
import pytest

from ctxlab.live.failures import warn
from tests.support.strict_provider import StrictProvider


@pytest.fixture
def provider():
    warn.cache_clear()
    with StrictProvider() as server:
        yield server


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "journals"


@pytest.fixture(scope="package")
def http():
    with httpx.Client(trust_env=False, timeout=10, limits=httpx.Limits(max_keepalive_connections=0)) as client:
        yield client
