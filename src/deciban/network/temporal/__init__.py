"""Networks that follow time: filtering, prediction, smoothing, the most likely path, and learning."""

from deciban.network.temporal.dynamic import DynamicNetwork
from deciban.network.temporal.questions import Tracker
from deciban.network.temporal.results import Path, Track

__all__ = ["DynamicNetwork", "Path", "Track", "Tracker"]
