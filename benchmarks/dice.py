"""Certified advice against DiCE's random search, on Adult with categorical, integer and frozen columns.

Needs the ``benchmark`` extra. Both get the same model, applicants and frozen columns, in one process
on one thread. Times are CPU times.
"""

import argparse
import contextlib
import io
from time import process_time

import dice_ml
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from kdrra_opt import RobustRecourse
from kdrra_opt.datasets import load_dataset

NUMBERS = ["age", "capital_gain", "capital_loss", "hours_per_week"]
LEVELS = ["workclass", "education", "marital_status", "occupation", "relationship", "race", "sex"]
FROZEN = ["age", "marital_status", "relationship", "race", "sex"]


def timed(call):
    start = process_time()
    return call(), process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--applicants", type=int, default=200)
    count = parser.parse_args().applicants

    adult = load_dataset("adult")
    X = pd.concat([adult.table, adult.table_shifted], ignore_index=True)[NUMBERS + LEVELS]
    X = X.astype(dict.fromkeys(NUMBERS, int) | dict.fromkeys(LEVELS, object))
    y = [*adult.y, *adult.y_shifted]
    columns = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), LEVELS))
    model = make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(X, y)
    people = X[model.predict(X) == 0].sample(count, random_state=0)
    singles = [people.iloc[[row]] for row in range(count)]

    rules = {"features": {name: {"frozen": True} for name in FROZEN}}
    advisor, our_setup = timed(lambda: RobustRecourse(model, 1, rules=rules).fit(X, y))
    dice, dice_setup = timed(
        lambda: dice_ml.Dice(
            dice_ml.Data(dataframe=X.assign(income=y), continuous_features=NUMBERS, outcome_name="income"),
            dice_ml.Model(model=model, backend="sklearn"),
            method="random",
        )
    )

    def by_dice(rows):
        free = [name for name in X if name not in FROZEN]
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            found = dice.generate_counterfactuals(
                rows, 1, desired_class=1, features_to_vary=free, random_seed=0
            )
        return pd.concat(
            one.final_cfs_df.head(1).set_axis([label])
            for label, one in zip(rows.index, found.cf_examples_list, strict=True)
            if one.final_cfs_df is not None
        )

    def by_us(rows):
        advice = advisor.recourse(rows)
        return advice.actions[(advice.summary.status == "optimal").to_numpy()]

    rows = {}
    for name, advise, setup in (("kdrra", by_us, our_setup), ("DiCE random", by_dice, dice_setup)):
        advise(singles[0])  # imports and compiled code
        actions, together = timed(lambda advise=advise: advise(people))
        _, apart = timed(lambda advise=advise: [advise(one) for one in singles])
        audit = advisor.audit(people, actions)
        rows[name] = {
            "set-up s": setup,
            "ms each, one call": 1000 * together / count,
            "ms each, a call each": 1000 * apart / count,
            "advised": len(actions),
            "certified": audit.certified.sum(),
            "median worst case": audit.worst_case.median(),
            "mean cost": audit.cost.mean(),
        }
    table = pd.DataFrame(rows)
    print(f"Adult, {len(X):,} rows, {count} rejected applicants")
    print(table.to_string(float_format="{:.3g}".format))
    for measure in ("ms each, one call", "ms each, a call each"):
        print(f"DiCE / kdrra, {measure}: {table.at[measure, 'DiCE random'] / table.at[measure, 'kdrra']:.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
