"""The model being served, which follows its file."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from deciban.errors import DecibanError
from deciban.files import StrPath
from deciban.server.messages import Service

POLL_SECONDS = 0.25
SETTLE_SECONDS = 1.0  # that a changed file must rest: a network's file can be valid before it is whole

log = logging.getLogger("deciban.server")


def load_service(path: Path) -> Service:
    """Read a classifier or a network, and put trial questions to it, which also loads the kernels."""
    from deciban.classify.storage import looks_like_model

    if looks_like_model(path) or path.suffix == ".deciban":
        from deciban.classify import Classifier
        from deciban.server.classifiers import ClassifierService

        return ClassifierService(Classifier.load(path))
    from deciban.network import Network
    from deciban.server.networks import NetworkService

    return NetworkService(Network.load(path))


class Loaded(NamedTuple):
    service: Service
    loaded_at: float  # seconds since 1970


class LiveModel:
    """A request reads `current` once, so one model answers all of it, whatever replaces that meanwhile."""

    def __init__(self, path: StrPath, load: Callable[[Path], Service] = load_service) -> None:
        self.path, self._load = Path(path), load
        self._tried = self._seen = self._stamp()
        self._seen_at = time.monotonic()
        self.current = Loaded(self._load(self.path), time.time())
        #: Why the file as it now stands is not being served.
        self.problem: str | None = None

    def _stamp(self) -> tuple[int, ...]:
        try:
            stat = os.stat(self.path)
        except OSError:
            return ()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    def status(self) -> dict[str, Any]:
        service, loaded_at = self.current
        return {"kind": service.kind, "name": self.path.name, "loaded_at": loaded_at, "problem": self.problem}

    def refresh(self) -> None:
        """Take up a changed file, once it is at rest and holds a working model of the same kind."""
        if (stamp := self._stamp()) != self._seen:
            self._seen, self._seen_at = stamp, time.monotonic()
        if stamp == self._tried or time.monotonic() - self._seen_at < SETTLE_SECONDS:
            return
        self._tried = stamp
        try:
            service = self._load(self.path)
            if service.kind != self.current.service.kind:
                raise DecibanError(
                    f"{self.path} now holds a {service.kind}. Restart the server to serve that."
                )
        except Exception as error:  # whatever is wrong with the new file, the old model still works
            self.problem = str(error).replace(str(self.path), self.path.name) or type(error).__name__
            log.warning("Still serving the earlier model. %s", self.problem)
            return
        if self._stamp() == stamp:
            self.current, self.problem = Loaded(service, time.time()), None
            log.info("Now serving the new %s.", self.path)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Watch the file from a thread, so that loading it holds up no request."""
        done = threading.Event()

        def follow() -> None:
            while not done.wait(POLL_SECONDS):
                self.refresh()

        threading.Thread(target=follow, name="deciban-reload", daemon=True).start()
        try:
            yield
        finally:
            done.set()
