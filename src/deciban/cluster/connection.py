"""Reaching a scheduler, or starting one with workers on this machine."""

import logging
import re
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import deciban
from deciban.errors import DecibanError, listing
from deciban.threads import thread_count

LOOPBACK = "127.0.0.1"
MOST_LOCAL_WORKERS = 256
_SECONDS_TO_CONNECT = 10
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")
_LOCAL = re.compile(r"local(?::(\d+))?", re.I)
_LOCAL_CONFIGURATION: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask's own would be left in this process's environment, and would make every large allocation slow.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}


def connect(address: str, stack: ExitStack) -> Any:
    """A Dask client. Whatever was started for it ends with the `stack`."""
    import distributed

    if local := _LOCAL.fullmatch(address.strip()):
        scheduler = _local_cluster(int(local[1] or min(thread_count(), MOST_LOCAL_WORKERS)), stack)
    elif _ADDRESS.fullmatch(address.strip()):
        scheduler = address.strip()
    else:
        raise DecibanError(
            f"The cluster is {address!r}. Give local, local:N for N workers, or a Dask scheduler's address, "
            "such as tcp://127.0.0.1:8786."
        )
    try:
        return stack.enter_context(
            distributed.Client(scheduler, timeout=_patience(), set_as_default=False)  # type: ignore[no-untyped-call]
        )
    except (OSError, RuntimeError, TypeError) as error:
        raise DecibanError(
            f"Cannot reach a Dask scheduler at {address} ({str(error).partition(chr(10))[0]}). Check the "
            "address, and that the scheduler is running."
        ) from error


def _patience() -> float:
    import dask

    return min(
        _SECONDS_TO_CONNECT, dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    )


def _local_cluster(workers: int, stack: ExitStack) -> Any:
    import dask
    import distributed

    if not 1 <= workers <= MOST_LOCAL_WORKERS:
        raise DecibanError(f"There cannot be {workers:,} local workers. Give from 1 to {MOST_LOCAL_WORKERS}.")
    threads = str(max(1, thread_count() // workers))
    with dask.config.set(_LOCAL_CONFIGURATION):
        cluster = distributed.LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            # A scheduler runs any code that it is sent, and loopback is open to the machine's other users.
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            memory_limit=0,  # so that no rows are spilled to disk
            env={"DECIBAN_THREADS": threads, "POLARS_MAX_THREADS": threads},
            silence_logs=logging.CRITICAL,
        )
    return stack.enter_context(cluster)


def check_workers(client: Any) -> None:
    """Another release could count other features, and the sums would be wrong without any sign."""

    def installed() -> str:
        # This travels as code, so that it also runs where deciban cannot be imported.
        try:
            return str(__import__("deciban").__version__)
        except ImportError:
            return ""

    with failures_explained():
        versions = client.run(installed, on_error="ignore")
    if others := sorted(name for name, version in versions.items() if version != deciban.__version__):
        raise DecibanError(
            f"The workers {listing(others)} lack deciban {deciban.__version__}. Install that release there."
        )


@contextmanager
def failures_explained() -> Iterator[None]:
    import distributed

    try:
        yield
    except distributed.KilledWorker as error:
        raise DecibanError(
            "Several workers died in turn on the same part of the rows, most likely for want of memory. Give "
            "the workers more memory or fewer threads, or use smaller parts."
        ) from error
    except (
        CancelledError,
        distributed.comm.core.CommClosedError,
        distributed.client.ClosedClientError,
    ) as error:
        raise DecibanError("The Dask scheduler went away. Check it, and run this again.") from error
