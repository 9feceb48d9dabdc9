"""Running many tasks: `evaluate` scores cases, `batch/` runs the rows of a file, and `replay/` checks stored runs."""

from sgr_core.evals.report import Report
from sgr_core.evals.runner import evaluate

__all__ = ["Report", "evaluate"]
