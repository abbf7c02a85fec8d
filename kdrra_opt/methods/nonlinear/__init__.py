"""Recourse for networks, tree ensembles and other classifiers that are not linear."""
