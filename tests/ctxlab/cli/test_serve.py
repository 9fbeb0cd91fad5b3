import socket
import sys
from contextlib import closing
from http.client import HTTPConnection

from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from ctxlab.cli.access import TokenGate
from ctxlab.storage.paths import token_path
from tests.support.dashboard import serving


def test_serve_names_a_port_that_is_taken(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot be used" in run("serve", "--port", port, status=1).stderr


# Records, and refuses, any look-up or connection that the server attempts.
GUARDED = """
import sys
def guard(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname") and "127.0.0.1" not in str(arguments):
        print("OUTSIDE", arguments, flush=True)
        raise OSError("refused by the test")
sys.addaudithook(guard)
from ctxlab.cli import main
main()
"""


def request(dashboard, path, method="GET", **headers):
    with closing(HTTPConnection("127.0.0.1", dashboard.port)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, b"" if response.status == 101 else response.read()


def websocket(dashboard, **headers):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    return request(dashboard, "/_stcore/stream", **upgrade, **{"Sec-WebSocket-Key": "A" * 22 + "=="}, **headers)[0]


def test_only_the_token_lets_one_in_and_its_cookie_outlasts_a_restart(tmp_path):
    with serving(tmp_path / "store.db") as dashboard:
        for path in ("/", "/session?token=wrong", "/?token=", "/?token=%C3%BC", "/media/a.json", "/static/x.js"):
            status, _, body = request(dashboard, path)
            assert status == 403 and b"`ctxlab serve` printed" in body
        assert b"`ctxlab serve` printed" in request(dashboard, "/_stcore/upload_file/a/b", "PUT")[2]
        assert websocket(dashboard) == 403

        status, headers, _ = request(dashboard, f"/cost?session=a&token={dashboard.token}")
        assert (status, headers["Location"]) == (303, f"http://127.0.0.1:{dashboard.port}/cost?session=a")
        assert "HttpOnly" in headers["Set-Cookie"]
        cookie = headers["Set-Cookie"].partition(";")[0]
        assert request(dashboard, "/", Cookie=f"{cookie}0")[0] == 403
    assert token_path().stat().st_mode & 0o077 == 0

    with serving(tmp_path / "store.db", command=(sys.executable, "-c", GUARDED)) as dashboard:
        assert request(dashboard, "/cost", Cookie=cookie)[0] == 200
        assert websocket(dashboard, Cookie=cookie) == 101
        assert websocket(dashboard, Cookie=cookie, Origin="http://elsewhere.invalid") == 403
    assert "OUTSIDE" not in dashboard.log.read_text()


def test_the_token_that_the_browser_is_started_with_works_once():
    gate = TokenGate(PlainTextResponse("in"), "lasting", "launch")
    assert [TestClient(gate).get("/?token=launch").status_code for _ in range(2)] == [200, 403]
