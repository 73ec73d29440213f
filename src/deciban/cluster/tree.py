"""Results that merge on the workers, two at a time, so that only the last comes back."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from deciban.cluster.connection import failures_explained

Result = TypeVar("Result")


def task(job: Callable[..., Any], *inputs: Any) -> Any:
    """A call that Dask will make. It looks inside the `inputs` for other tasks, but not inside the job."""
    from dask.delayed import delayed

    return delayed(job, pure=False, traverse=False)(*inputs)


def _done(result: object) -> None:
    """Stands for a result in the count of progress, without keeping it in a worker's memory."""


def reduce_in_tree(
    client: Any,
    leaves: Sequence[Any],
    merge: Callable[[Result, Result], Result],
    tell: Callable[[float], None],
) -> Result:
    """Neighbours merge, so the order is kept. Dask runs again whatever a worker that dies takes with it."""
    import distributed

    level = list(leaves)
    while len(level) > 1:
        merged = [task(merge, *pair) for pair in zip(level[::2], level[1::2], strict=False)]
        level = merged + level[2 * len(merged) :]
    tell(0.0)
    with failures_explained():
        futures = client.compute([*level, *(task(_done, leaf) for leaf in leaves)], optimize_graph=False)
        try:
            for count, future in enumerate(distributed.as_completed(futures, loop=client.loop), 1):  # type: ignore[no-untyped-call]
                if future.status != "finished":
                    future.result()
                tell(count / len(futures))
            return futures[0].result()  # type: ignore[no-any-return]
        finally:
            for future in futures:
                future.release()
