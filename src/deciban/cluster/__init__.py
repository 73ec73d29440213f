"""Training and predicting on Dask distributed, with the same kernels and the same results."""

from deciban.cluster.cluster import Cluster

__all__ = ["Cluster"]
