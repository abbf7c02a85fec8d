"""Each publisher's files as one table in natural units, with the columns ``label`` and ``shifted``."""

from typing import Any

import pandas as pd

from kdrra_opt.core.errors import InputError
from kdrra_opt.datasets.files import locate

GERMAN_COLUMNS = (
    *("status", "duration", "history", "purpose", "amount", "savings", "employment", "instalment_rate"),
    *("personal_status", "other_debtors", "residence", "property", "age", "other_plans", "housing"),
    *("credits", "job", "people_liable", "telephone", "foreign_worker"),
)
_ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week", "country", "income"),
)
DIABETES_FEATURES = (
    *("Pregnancies", "Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"),
    *("DiabetesPedigreeFunction", "Age"),
)
# The old codes that do not become the corrected file's by their last digit, matched by documented meaning.
_STATUS_CODES = {"A14": 1, "A11": 2, "A12": 3, "A13": 4}
_CREDIT_CODES = {
    **_STATUS_CODES,
    **{"A30": 2, "A31": 4, "A32": 3, "A33": 0, "A34": 1},
    **{f"A4{digit}": digit + 1 for digit in range(10)},
    **{"A410": 0, "A65": 1, "A61": 2, "A62": 3, "A63": 4, "A64": 5},
    **{"A93": 2, "A94": 3, "A95": 4, "A121": 4, "A122": 3, "A123": 2, "A124": 1},
    **{"A153": 1, "A151": 2, "A152": 3},
}
_ADULT_MERGES = {
    "workclass": dict.fromkeys(["?", "Never-worked", "Without-pay"], "Other"),
    "education": dict.fromkeys(["Preschool", "1st-4th", "5th-6th", "7th-8th"], "Primary")
    | dict.fromkeys(["9th", "10th", "11th", "12th"], "Some-high-school"),
}


def _read(name: str, shape: tuple[int, int], **options: Any) -> pd.DataFrame:
    path = locate(name)
    try:
        table = pd.read_csv(path, **options)
    except (ValueError, OSError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if table.shape != shape:
        raise InputError(f"{path} has {table.shape} rows and columns, but the published file has {shape}")
    return table


def _german_files(codes: dict[str, int]) -> pd.DataFrame:
    names = [*GERMAN_COLUMNS, "good"]
    old = _read("german/german.data", (1000, 21), sep=" ", header=None).set_axis(names, axis=1)
    new = _read("german/SouthGermanCredit.asc", (1000, 21), sep=" ").set_axis(names, axis=1)
    for column in old.select_dtypes(exclude="number"):
        old[column] = [codes.get(code, int(code[-1])) for code in old[column]]
    table = pd.concat([old.assign(shifted=False), new.assign(shifted=True)], ignore_index=True)
    return table.assign(label=table.pop("good") == 1)


def german() -> pd.DataFrame:
    return _german_files(_STATUS_CODES)


def credit() -> pd.DataFrame:
    return _german_files(_CREDIT_CODES)


def sba() -> pd.DataFrame:
    table = _read("sba/SBAcase.11.13.17.csv", (2102, 35), encoding="utf-8-sig")
    return table.assign(label=table["Default"] == 0, shifted=table["ApprovalFY"] >= 2006)


def student() -> pd.DataFrame:
    table = _read("student/student-por.csv", (649, 33), sep=";")
    return table.assign(label=table["G3"] >= 12, shifted=table["school"] == "MS")


def adult() -> pd.DataFrame:
    parts = [
        _read(f"adult/adult.{part}", (rows, 15), header=None, skipinitialspace=True, skiprows=junk)
        for part, rows, junk in [("data", 32_561, 0), ("test", 16_281, 1)]
    ]
    table = pd.concat(parts, ignore_index=True).set_axis(_ADULT_COLUMNS, axis=1).replace(_ADULT_MERGES)
    return table.assign(
        native_us=(table["country"] == "United-States").astype(int),
        label=table["income"].str.startswith(">"),
        shifted=table["age"] > 40,
    )


def diabetes() -> pd.DataFrame:
    table = _read("diabetes/diabetes.csv", (768, 9)).set_axis([*DIABETES_FEATURES, "Outcome"], axis=1)
    return table.assign(label=table["Outcome"].isin([0, "tested_negative"]), shifted=False)
