"""Small generated tables, and an account of the rules that shares no code with the package."""

import itertools

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FEW = {"samples": 12, "synthetic": 8, "atoms": "perturb"}
GRADES = ["low", "mid", "high"]
JOBS = ["clerk", "driver", "nurse"]
NUMBERS, LEVELS = ["income", "debt", "years"], ["grade", "job"]
GRID = {"a": range(5), "b": range(-2, 4), "c": range(2), "grade": GRADES, "job": JOBS}


def loans(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.uniform(10_000, 90_000, rows).round(2),
            "debt": rng.uniform(0, 30, rows),
            "years": rng.integers(0, 21, rows),
            "grade": rng.choice(GRADES, rows),
            "job": rng.choice(JOBS, rows),
        }
    )
    score = X.income / 12_000 - X.debt / 6 + X.years / 5 + X.grade.map(GRADES.index) + (X.job == "nurse") - 5
    return X, pd.Series(np.where(score + rng.logistic(size=rows) > 0, "yes", "no"))


def pipeline(last=None, numbers=None, levels=None, columns=(NUMBERS, LEVELS)):
    steps = make_column_transformer(
        (numbers or StandardScaler(), columns[0]), (levels or OneHotEncoder(), columns[1])
    )
    return make_pipeline(steps, LogisticRegression() if last is None else last)


def grid_table():
    return pd.DataFrame(itertools.product(*GRID.values()), columns=list(GRID))


def random_rules(rng, table):
    """Rules over every kind of entry, for a table of three numbers, ``grade`` and ``job``."""

    def maybe(chance):
        return rng.random() < chance

    def pick(choices):
        return list(choices)[rng.integers(len(choices))]

    numbers = list(table.columns[:3])
    unit = {name: max(int(np.ptp(table[name])) // 5, 1) for name in numbers}
    features = {name: {} for name in numbers} | {"grade": {"kind": "ordinal", "levels": GRADES}, "job": {}}
    for name, entries in features.items():
        size = unit.get(name, 1)
        drawn = {"frozen": True} if maybe(0.1) else {}
        drawn |= {"weight": rng.uniform(0.3, 2) / size} if maybe(0.5) else {}
        if name == "job":
            drawn |= {"allowed": pick([JOBS[1:], {"clerk": ["nurse"], "nurse": JOBS}])} if maybe(0.4) else {}
        else:
            drawn |= {"direction": pick(["up", "down"])} if maybe(0.2) else {}
            drawn |= {"max_move": pick([1, 2, 3]) * size} if maybe(0.2) else {}
            drawn |= {"step": 2 if size == 1 else size // 2} if maybe(0.15) else {}
            drawn |= {"weight_down": rng.uniform(0.3, 3) / size} if maybe(0.3) else {}
            drawn |= {pick(["min", "max"]): pick(table[name].tolist())} if maybe(0.15) else {}
        entries.update(drawn)

    def condition(name):
        tests = [{"moves": pick(["any", "none"])}]
        if name == "job":
            return pick([*tests, pick(JOBS), JOBS[:2]])
        tests += [{"moves": pick(["up", "down"])}, {pick(["min", "max"]): pick(table[name].tolist())}]
        return pick([*tests, {pick(["min_change", "max_change"]): pick([-1, 1]) * unit.get(name, 1)}])

    links = []
    for _ in range(rng.integers(3)):
        names = rng.permutation(list(features)).tolist()
        cut = rng.integers(1, 3)
        links.append({"if": {n: condition(n) for n in names[:cut]}, "then": {names[3]: condition(names[3])}})
    if maybe(0.4):
        terms = {
            n: pick([-2, -1, 1]) / unit.get(n, 1) for n in rng.permutation([*numbers, "grade"])[:2].tolist()
        }
        links.append({"terms": terms, "of": pick(["values", "changes"]), pick(["min", "max", "equals"]): 0})
    limit = {"max_changes": pick([1, 2, 3])} if maybe(0.5) else {}
    return {"cost": pick(["l1", "l2", "percentile"]), "features": features, "links": links, **limit}


def _rank(name, value):
    levels = {"grade": GRADES, "job": JOBS}.get(name)
    if levels is None:
        return value
    return value.map(levels.index).to_numpy() if isinstance(value, pd.Series) else levels.index(value)


def _holds(name, condition, person, actions):
    if not isinstance(condition, dict):
        return actions[name].isin(np.atleast_1d(condition)).to_numpy()
    [(key, value)] = condition.items()
    now = np.asarray(_rank(name, actions[name]))
    move = now - _rank(name, person[name])
    if key == "moves":
        return {"up": move > 0, "down": move < 0, "any": move != 0, "none": move == 0}[value]
    excess = move - value if key.endswith("change") else now - _rank(name, value)
    return excess >= -1e-8 if key.startswith("min") else excess <= 1e-8


def obeys(rules, table, person, actions):
    """Whether each row of ``actions`` is open to ``person``."""
    moves = {name: np.asarray(_rank(name, actions[name])) - _rank(name, person[name]) for name in table}
    good = sum(move != 0 for move in moves.values()) <= rules.get("max_changes", 99)
    for name, move in moves.items():
        entries, now = rules["features"].get(name, {}), np.asarray(_rank(name, actions[name]))
        if entries.get("frozen"):
            good &= move == 0
            continue
        for key, sign in (("min", -1), ("max", 1)):
            seen = np.append(_rank(name, table[name]), _rank(name, person[name]))
            good &= sign * now <= (
                sign * _rank(name, entries[key]) if key in entries else (sign * seen).max()
            )
        good &= move * {"up": 1, "down": -1}.get(entries.get("direction"), 0) >= 0
        good &= np.abs(move) <= entries.get("max_move", np.inf) + 1e-8
        if "step" in entries:
            good &= np.isclose(move / entries["step"], np.round(move / entries["step"]), rtol=0, atol=1e-8)
        if allowed := entries.get("allowed"):
            targets = allowed.get(person[name], []) if isinstance(allowed, dict) else allowed
            good &= (move == 0) | actions[name].isin(targets).to_numpy()
    for link in rules["links"]:
        if "terms" in link:
            amounts = moves if link["of"] == "changes" else {n: _rank(n, actions[n]) for n in table}
            total = np.asarray(sum(factor * amounts[name] for name, factor in link["terms"].items()))
            good &= ((total >= -1e-9) | ("max" in link)) & ((total <= 1e-9) | ("min" in link))
        else:
            premise, result = (
                np.all([_holds(name, test, person, actions) for name, test in link[part].items()], axis=0)
                for part in ("if", "then")
            )
            good &= ~premise | result
    return good


def costs(rules, table, person, actions):
    parts = []
    for name in table:
        entries, seen = rules["features"].get(name, {}), np.asarray(_rank(name, table[name]))
        start, end = _rank(name, person[name]), np.asarray(_rank(name, actions[name]))
        if name == "job":
            move, weight = 1.0 * (end != start), 1.0
        elif rules["cost"] == "percentile":
            move, weight = (seen <= end[:, None]).mean(axis=1) - (seen <= start).mean(), 1.0
        else:
            move, weight = end - start, 1 / (seen.std() if len(set(seen)) > 2 else np.ptp(seen))
        weight = entries.get("weight", weight)
        parts.append(np.where(move > 0, move * weight, -move * entries.get("weight_down", weight)))
    return np.linalg.norm(parts, 2 if rules["cost"] == "l2" else 1, axis=0)
