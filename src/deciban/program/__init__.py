"""Probabilistic programs: trace a NumPyro model, pick an engine, and check the answer."""

from deciban.errors import require_extra

require_extra("program", "jax", "numpyro", "arviz_stats")

from deciban.program.inference import Inference, infer  # noqa: E402
from deciban.program.loading import load_data, load_model  # noqa: E402
from deciban.program.loo import Comparison, Loo, compare  # noqa: E402
from deciban.program.posterior import Posterior  # noqa: E402
from deciban.program.sensitivity import Sensitivity  # noqa: E402
from deciban.program.summary import Summary  # noqa: E402
from deciban.program.verdict import Problem, UntrustedWarning, Verdict  # noqa: E402

__all__ = [
    "Comparison",
    "Inference",
    "Loo",
    "Posterior",
    "Problem",
    "Sensitivity",
    "Summary",
    "UntrustedWarning",
    "Verdict",
    "compare",
    "infer",
    "load_data",
    "load_model",
]
