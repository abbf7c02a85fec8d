"""A recourse problem as data, its file format, and generated families."""
