"""Checks on answers that share no code with the formulations."""
