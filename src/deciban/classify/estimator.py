"""scikit-learn's conventions for an estimator, kept without depending on it."""

import inspect
import sys
from functools import cache
from typing import Any, Self

from deciban.errors import DecibanError, unknown_name


class NotFittedError(DecibanError, AttributeError):
    """The classifier has learnt nothing yet."""


@cache
def _also(theirs: type[Exception]) -> type[Exception]:
    return type("NotFittedError", (NotFittedError, theirs), {"__reduce__": lambda self: (not_fitted, ())})


def not_fitted() -> Exception:
    """A program that can catch scikit-learn's error has imported it already."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
    kind = _also(theirs) if theirs else NotFittedError
    return kind("This classifier has learnt nothing yet. Call fit, or Classifier.load, first.")


class Estimator:
    """The constructor's parameters are stored under their own names, unchecked until they are used."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            if name not in self._defaults():
                raise unknown_name("parameter", name, self._defaults())
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{name}={text:.80}" for name, text in shown.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(sparse=True, string=True, allow_nan=True),
        )
