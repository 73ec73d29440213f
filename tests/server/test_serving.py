import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import httpx2
import pytest

import deciban as db
from deciban.server import create_app, live
from deciban.server.guard import listening_address
from tests.server.running import client_of, eventually, refused, running

TOKEN = "a-token-for-these-tests"
QUESTION = {"row": "cheap meds now"}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(live, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(live, "POLL_SECONDS", 0.01)


def opposite():
    return db.Classifier(kind="multinomial").fit(["cheap meds", "meeting"], ["ham", "spam"])


def test_health_routes_and_their_description(spam):
    client = client_of(spam)
    assert client.get("/health").json().items() >= {"status": "ok", "name": "spam.deciban"}.items()
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/health", "/model", "/predict", "/explain"}
    schema = paths["/predict"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
    assert set(client.post("/predict", json=QUESTION).json()) <= set(schema["oneOf"][1]["properties"])
    assert "Did you mean '/predict'?" in refused(client.post("/predcit"), 404)
    assert "takes POST" in refused(client.get("/predict"), 405)
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


def test_only_known_hosts_and_pages_are_answered(spam):
    client = client_of(spam, allowed_hosts=["Models.example"])  # these are only headers: it has no socket
    for host in ["localhost:8000", "127.0.0.1", "[::1]:80", "models.example:443"]:
        assert client.get("/health", headers={"Host": host}).status_code == 200
    for host in ["other.example", "localhost.other.example", "localhost@other.example", "192.0.2.1", ""]:
        assert "--allow-host" in refused(client.get("/", headers={"Host": host}), 400)
    for origin in ["https://other.example", "null"]:
        assert "other sites" in refused(
            client.post("/predict", json=QUESTION, headers={"Origin": origin}), 403
        )


def test_a_token_guards_all_that_tells_of_the_model(spam):
    client = client_of(spam, token=TOKEN)
    for headers in [{}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}]:
        assert "token" in refused(client.post("/predict", json=QUESTION, headers=headers), 401)
        assert client.get("/model", headers=headers).status_code == 401
        assert client.get("/health", headers=headers).json() == {"status": "ok"}
    assert client.get("/").status_code == 200
    right = {"Authorization": f"Bearer {TOKEN}"}
    assert client.post("/predict", json=QUESTION, headers=right | {"Host": "192.0.2.1"}).status_code == 200
    assert client.get("/model", headers=right | {"Host": "other.example"}).status_code == 400


@pytest.fixture
def no_sockets(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It tried to listen."))
    monkeypatch.delenv("DECIBAN_TOKEN", raising=False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", "::"], "needs a token"),
        (["--host", "0.0.0.0", "--token", "short"], "at least 16"),
        (["--host", ""], "Give an IP address"),
        (["--token", ""], "token is empty"),
        (["--allow-host", "*"], "bare name"),
        (["--port", "70000"], "65535"),
    ],
)
def test_unsafe_options_are_refused_before_listening(cli, spam, no_sockets, options, cause):
    outcome = cli("serve", spam, *options)
    assert outcome.status == 2 and cause in outcome.err


def test_a_token_permits_any_address():
    assert listening_address("0.0.0.0", TOKEN).is_unspecified


def test_a_bad_file_is_refused_before_listening(cli, tmp_path, no_sockets):
    assert "No such file" in cli("serve", tmp_path / "absent.bif").err
    (tmp_path / "empty.deciban").touch()
    assert "not a deciban model" in cli("serve", tmp_path / "empty.deciban").err


def test_a_taken_port(cli, spam):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("serve", spam, "--port", taken.getsockname()[1])
    assert outcome.status == 2 and "already in use" in outcome.err


def test_the_command_serves_until_interrupted(spam, monkeypatch):
    monkeypatch.setenv("DECIBAN_TOKEN", TOKEN)
    command = [Path(sys.executable).with_name("deciban"), "serve", spam, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            assert url.startswith("http://127.0.0.1:")
            with httpx2.Client(base_url=url, trust_env=False, timeout=None) as client:
                assert client.post("predict", json=QUESTION).status_code == 401
                answer = client.post("predict", json=QUESTION, headers={"Authorization": f"Bearer {TOKEN}"})
            assert answer.json()["probability"] == pytest.approx(6 / 7)
            server.send_signal(signal.SIGINT)
            assert "Traceback" not in server.stderr.read()
        finally:
            server.kill()


def test_a_replacement_drops_no_request(spam, impatient):
    answers, done = [[], [], []], threading.Event()

    def keep_asking(url, own):
        with httpx2.Client(base_url=url, trust_env=False, timeout=None) as client:
            while not done.is_set():
                own.append(client.post("predict", json=QUESTION).json().get("prediction"))

    with running(create_app(spam)) as url:
        askers = [threading.Thread(target=keep_asking, args=(url, own)) for own in answers]
        try:
            for asker in askers:
                asker.start()
            eventually(lambda: all(answers))
            opposite().save(spam)
            eventually(lambda: all(own[-1] == "ham" for own in answers))
        finally:
            done.set()
            for asker in askers:
                asker.join()
    for own in answers:
        assert own == ["spam"] * own.count("spam") + ["ham"] * own.count("ham") and own[0] == "spam"


def test_a_bad_replacement_leaves_the_old_model(spam, tmp_path, impatient):
    model = live.LiveModel(spam)
    opposite().save(tmp_path / "new.deciban")
    whole = (tmp_path / "new.deciban").read_bytes()
    for content in [b"", whole[: len(whole) // 2], whole[:-20] + bytes(20), None]:
        spam.unlink() if content is None else spam.write_bytes(content)
        model.problem = None
        model.refresh()
        assert "spam.deciban" in model.problem and str(tmp_path) not in model.problem
        assert model.current.service.predict(**QUESTION)["probability"] == pytest.approx(6 / 7)
    spam.write_bytes(whole)
    model.refresh()
    assert model.problem is None and model.current.service.predict(**QUESTION)["prediction"] == "ham"


def test_a_network_file_must_come_to_rest_and_stay_a_network(examples, spam, tmp_path, monkeypatch):
    path = Path(shutil.copy(examples / "dentist.yaml", tmp_path / "live.yaml"))
    model, car = live.LiveModel(path), (examples / "car.yaml").read_text()
    first = model.current
    monkeypatch.setattr(live, "SETTLE_SECONDS", 1000)
    path.write_text(car.partition("  lights:")[0])  # valid, though half written
    model.refresh()
    assert model.current is first
    monkeypatch.setattr(live, "SETTLE_SECONDS", 0)
    shutil.copy(spam, path)
    model.refresh()
    assert model.current is first and "now holds a classifier" in model.problem
    path.write_text(car)
    model.refresh()
    assert "starts" in model.current.service.query()["marginals"]
