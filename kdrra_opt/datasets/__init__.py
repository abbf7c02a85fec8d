"""Public data sets with a real shift, and a generated loan table."""

from kdrra_opt.datasets.dataset import SCALINGS, SPLITS, Dataset, load_dataset
from kdrra_opt.datasets.loans import loan_table
from kdrra_opt.datasets.recipes import RECIPES

__all__ = ["RECIPES", "SCALINGS", "SPLITS", "Dataset", "load_dataset", "loan_table"]
