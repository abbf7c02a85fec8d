"""Cutting planes: small problems in the action alone, with the worst case as an oracle."""

CUT_FORMULATIONS = ("miqcp", "cvar", "hinge", "envelope", "worst-case")
