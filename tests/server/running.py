"""Ways to reach an app."""

import threading
import time
from contextlib import contextmanager

from starlette.testclient import TestClient

from deciban.server import create_app
from deciban.server.running import listen, server_for, url_of


@contextmanager
def running(app):
    """Yield the URL at which an app is being served."""
    server = server_for(app)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)


def client_of(path, **options):
    """A client that calls the app directly, with no socket."""
    return TestClient(create_app(path, **options), base_url="http://127.0.0.1")


def refused(response, status):
    """The cause that a refusal gives."""
    assert response.status_code == status, response.text
    return response.json()["error"]
