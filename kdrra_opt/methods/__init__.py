"""Algorithms: an instance goes in, checked results come out."""
