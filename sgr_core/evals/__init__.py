"""Changing YAML with confidence: `evaluate` scores cases, and `replay/` checks stored runs against it."""

from sgr_core.evals.report import Report
from sgr_core.evals.runner import evaluate

__all__ = ["Report", "evaluate"]
