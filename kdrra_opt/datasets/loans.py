"""A generated loan table. No row describes a real person."""

import numpy as np
import pandas as pd

from kdrra_opt.core.validation import as_count


def loan_table(rows: int = 3000, seed: int = 0) -> pd.DataFrame:
    """Generated applications of five years, in which the lender grows stricter and minds debt more.

    ``decision`` is ``approved`` or ``rejected``. ``year`` and ``branch`` are labels for backtests.
    """
    rows = as_count(rows, "rows")
    rng = np.random.default_rng(as_count(seed, "seed", least=0))
    wealth = rng.normal(size=rows)

    def spread(low: float, high: float, step: int, link: float) -> np.ndarray:
        """Values between the limits, most of them in the lower half, tied to wealth by ``link``."""
        latent = link * wealth + np.sqrt(1 - link**2) * rng.normal(size=rows)
        return step * np.round((low + (high - low) / (1 + np.exp(0.6 - 0.9 * latent))) / step).astype(int)

    table = pd.DataFrame(
        {
            "annual_income": spread(10_000, 130_000, 100, 0.7),
            "savings": spread(-2_000, 40_000, 50, 0.5).clip(min=0),
            "card_debt": spread(-2_000, 20_000, 50, -0.1).clip(min=0),
            "loan_amount": spread(0, 50_000, 500, 0.3),
            "months_employed": spread(-12, 180, 1, 0.3).clip(min=0),
            "credit_score": spread(520, 850, 1, 0.4),
            "housing": np.array(["family", "rent", "own"])[
                np.digitize(wealth + rng.normal(size=rows), [-1.4, 0.5])
            ],
            "branch": rng.choice(["east", "north", "south", "west"], rows),
            "year": np.sort(rng.integers(2020, 2025, rows)),
        }
    )
    elapsed = table["year"] - 2020
    score = (
        0.9
        - 0.15 * elapsed
        + (table["annual_income"] - 55_000) / 25_000
        + (table["savings"] - 13_000) / 12_000
        - (table["card_debt"] - 6_000) / 4_500 * (1 + 0.1 * elapsed)
        - (table["loan_amount"] - 19_000) / 8_000
        + (table["months_employed"] - 60) / 70
        + (table["credit_score"] - 640) / 55
        + 0.4 * (table["housing"] == "own")
        - 0.4 * (table["branch"] == "north")
    )
    table["decision"] = np.where(score + rng.logistic(size=rows) > 0, "approved", "rejected")
    return table
