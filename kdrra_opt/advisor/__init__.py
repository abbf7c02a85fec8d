"""Advice for a user's own table, model and rules."""

from kdrra_opt.advisor.advice import Advice
from kdrra_opt.advisor.estimator import RobustRecourse

__all__ = ["Advice", "RobustRecourse"]
