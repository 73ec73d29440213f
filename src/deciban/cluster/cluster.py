"""A cluster's public face."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

from deciban.classify.classifier import Classifier, Prior
from deciban.classify.labelled_file import LabelledFile
from deciban.classify.scorer import Answers
from deciban.classify.sources import Progress, Source
from deciban.cluster.connection import check_workers, connect
from deciban.cluster.predicting import ClusterPredictions, frame_answers, frame_predictions
from deciban.cluster.training import ClusterFiles, ClusterFrame, is_dask
from deciban.errors import DecibanError, require_extra

if TYPE_CHECKING:
    from deciban.classify.predictions import Predictions
    from deciban.tables import TableFile


class Cluster:
    """Dask workers to train and predict on. Give it, or a Dask client, to a classifier's methods as `client`.

    `where` is "local" for a worker a core on this machine, "local:N" for N of them, a scheduler's address, or
    a Dask client. Leaving a `with` block ends what was started here, and nothing else::

        with Cluster("local") as cluster:
            model = Classifier().fit(LabelledFile(["2024.csv", "2025.csv"], "team"), client=cluster)
    """

    def __init__(self, where: Any = "local") -> None:
        require_extra("cluster", "dask", "distributed", "cryptography")
        import distributed

        if not isinstance(where, str | distributed.Client):
            raise DecibanError(
                f"The cluster is {where!r:.60}. Give 'local', a scheduler's address or a Dask client."
            )
        with ExitStack() as stack:
            self.client: Any = connect(where, stack) if isinstance(where, str) else where
            check_workers(self.client)
            self._started = stack.pop_all()

    @classmethod
    def of(cls, client: Any) -> "Cluster":
        """What a classifier was given as `client`. An address is refused, since nothing would close it."""
        if isinstance(client, str):
            raise DecibanError(f"The client is {client!r}. Write: with Cluster({client!r}) as client.")
        return client if isinstance(client, Cluster) else cls(client)

    def close(self) -> None:
        """Leave the cluster, and stop any local workers that were started for it."""
        self._started.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def labelled(self, rows: Any, labels: Any = None, weights: Any = None) -> Source:
        """Rows for `fit` and its like, which the workers read: a `LabelledFile`, or a Dask data frame.

        A frame's labels and weights are columns' names or Dask series.
        """
        if not isinstance(rows, LabelledFile):
            return ClusterFrame(self.client, _checked(rows, " or a LabelledFile"), labels, weights)
        if labels is not None or weights is not None:
            raise DecibanError("A LabelledFile has its own labels and weights. Name their columns there.")
        return ClusterFiles(self.client, rows)

    def answers(self, model: Classifier, frame: Any, prior: Prior = None) -> Answers:
        """`Classifier.answers` for a Dask data frame. They all come back to this process."""
        return frame_answers(self.client, model, _checked(frame), prior)

    def with_predictions(
        self,
        model: Classifier,
        frame: Any,
        *,
        prior: Prior = None,
        probabilities: bool = False,
        reasons: int = 0,
    ) -> Any:
        """A lazy Dask data frame, with the columns that `deciban predict` adds. No row comes back."""
        return frame_predictions(self.client, model, _checked(frame), prior, probabilities, reasons)

    def predictions(
        self,
        model: Classifier,
        table: "TableFile | list[str]",
        *,
        prior: Prior = None,
        probabilities: bool = False,
        reasons: int = 0,
        progress: Progress | None = None,
    ) -> "Predictions":
        """`Predictions` for a file, whose pieces the workers score."""
        return ClusterPredictions(
            self.client,
            model,
            table,
            prior=prior,
            probabilities=probabilities,
            reasons=reasons,
            progress=progress,
        )


def _checked(rows: Any, other: str = "") -> Any:
    if not is_dask(rows):
        raise DecibanError(
            f"A cluster takes a Dask data frame{other}, not a {type(rows).__name__}. Rows that fit in memory "
            "need no client."
        )
    return rows
