import socket
import sys
from http.client import HTTPConnection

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


def test_a_foreign_origin_is_refused_without_an_outside_request(tmp_path):
    with serving(tmp_path / "store.db", command=(sys.executable, "-c", GUARDED)) as dashboard:
        connection = HTTPConnection("127.0.0.1", dashboard.port)
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        upgrade |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Origin": "http://elsewhere.invalid"}
        connection.request("GET", "/_stcore/stream", headers=upgrade)
        assert connection.getresponse().status == 403
        connection.close()
    assert "OUTSIDE" not in dashboard.log.read_text()
