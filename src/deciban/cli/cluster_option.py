"""The option of the commands that can run on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from deciban.cli.output import note

if TYPE_CHECKING:
    from deciban.cluster import Cluster

ClusterAddress = Annotated[
    str | None,
    Parameter(
        name="--cluster",
        help="Run on Dask: a scheduler's address, or local (local:N) to start workers on this machine.",
    ),
]


@contextmanager
def on_cluster(address: str | None) -> Iterator["Cluster | None"]:
    """The cluster, for as long as the block runs; or None if there is no address."""
    if address is None:
        yield None
        return
    from deciban.cluster import Cluster

    with Cluster(address) as cluster:
        if not cluster.client.nthreads():
            note(f"The scheduler at {address} has no workers yet. Waiting for one.")
        yield cluster
