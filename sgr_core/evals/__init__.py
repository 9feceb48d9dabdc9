"""Changing YAML with confidence: `evaluate` scores cases, and `replay/` checks stored runs against it."""

from sgr_core.evals.evaluating import evaluate
from sgr_core.evals.report import Report

__all__ = ["Report", "evaluate"]
