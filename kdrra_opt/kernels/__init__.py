"""Kernels, MMD balls and the worst case over a ball."""
