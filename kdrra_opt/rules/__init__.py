"""What applicants may do, by column name, compiled into the regions that every method reads."""

from kdrra_opt.rules.actions import RuleSet
from kdrra_opt.rules.schema import load_rules

__all__ = ["RuleSet", "load_rules"]
