"""Advice for a user's own table, model and rules."""
