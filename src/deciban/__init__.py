"""deciban turns evidence into probabilities that you can act on.

Each public name loads its module on first use, so importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deciban.errors import DecibanError

if TYPE_CHECKING:
    from deciban.belief import Belief as Belief
    from deciban.belief import screen as screen
    from deciban.classify import Classifier as Classifier
    from deciban.network import Network as Network
    from deciban.program import Inference as Inference
    from deciban.program import infer as infer

__version__ = "0.1.0"

_HOMES = {
    "Belief": "belief",
    "screen": "belief",
    "Classifier": "classify",
    "Network": "network",
    "Inference": "program",
    "infer": "program",
}

__all__ = ["DecibanError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'deciban' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"deciban.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
