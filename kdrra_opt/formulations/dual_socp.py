"""The conic duals of the inner problem, for a point that is given: (9), (10) and the compact form."""

from kdrra_opt.formulations.duals import add_compact_dual, add_paper_dual
from kdrra_opt.formulations.formulation import Evaluation

FULL = Evaluation(lambda block, rejection: add_paper_dual(block, *rejection, reduced=False))
REDUCED = Evaluation(lambda block, rejection: add_paper_dual(block, *rejection))
COMPACT = Evaluation(lambda block, rejection: add_compact_dual(block, *rejection))
