"""deciban turns evidence into probabilities that you can act on.

Each public name loads its module on first use, so importing the package is instant.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from deciban.errors import DecibanError
from deciban.lazy import lazy_names

if TYPE_CHECKING:
    from deciban.belief import Belief as Belief
    from deciban.belief import Beta as Beta
    from deciban.belief import Costs as Costs
    from deciban.belief import Dirichlet as Dirichlet
    from deciban.belief import Gamma as Gamma
    from deciban.belief import Normal as Normal
    from deciban.belief import bayes as bayes
    from deciban.belief import rate as rate
    from deciban.belief import screen as screen
    from deciban.classify import Classifier as Classifier
    from deciban.classify import LabelledFile as LabelledFile
    from deciban.classify import Predictions as Predictions
    from deciban.classify import evaluate as evaluate
    from deciban.cluster import Cluster as Cluster
    from deciban.mail import SpamFilter as SpamFilter
    from deciban.network import DynamicNetwork as DynamicNetwork
    from deciban.network import InfluenceDiagram as InfluenceDiagram
    from deciban.network import JointTable as JointTable
    from deciban.network import Network as Network
    from deciban.program import Inference as Inference
    from deciban.program import infer as infer
    from deciban.tables import ReadOptions as ReadOptions
    from deciban.tables import TableFile as TableFile

__version__ = "0.1.0"

_NAMES = {
    "belief": ["Belief", "Beta", "Costs", "Dirichlet", "Gamma", "Normal", "bayes", "rate", "screen"],
    "classify": ["Classifier", "LabelledFile", "Predictions", "evaluate"],
    "cluster": ["Cluster"],
    "mail": ["SpamFilter"],
    "network": ["DynamicNetwork", "InfluenceDiagram", "JointTable", "Network"],
    "program": ["Inference", "infer"],
    "tables": ["ReadOptions", "TableFile"],
}
__getattr__ = lazy_names(__name__, _NAMES)

__all__ = ["DecibanError"]
# help() and `import *` load every name listed, and must work without the extras.
_HAS_PROGRAM = find_spec("numpyro") and find_spec("arviz_stats")
__all__ += [name for home, names in _NAMES.items() if home != "program" or _HAS_PROGRAM for name in names]


def __dir__() -> list[str]:
    return sorted(__all__)
