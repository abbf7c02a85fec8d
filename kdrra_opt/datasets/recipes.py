"""Which features each data set uses, and what a person can do about them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from kdrra_opt.datasets import readers
from kdrra_opt.datasets.loans import loan_table


@dataclass(frozen=True)
class Recipe:
    """``frozen`` features cannot change, ``rising`` and ``falling`` ones go one way, and ``real`` are the
    numeric ones that are not whole numbers. Where both splits hold the ``same_people``, halves cut only one.
    """

    read: Callable[[], pd.DataFrame]
    numeric: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    frozen: tuple[str, ...] = ()
    rising: tuple[str, ...] = ()
    falling: tuple[str, ...] = ()
    real: tuple[str, ...] = ()
    same_people: bool = False

    @property
    def integer(self) -> tuple[str, ...]:
        return tuple(name for name in self.numeric if name not in self.real)


def _loans() -> pd.DataFrame:
    table = loan_table()
    return table.assign(label=table["decision"] == "approved", shifted=table["year"] == table["year"].max())


_JOBS = ("Term", "NoEmp", "CreateJob", "RetainedJob")
_SBA = Recipe(
    readers.sba,
    (*_JOBS, "ChgOffPrinGr", "GrAppv", "SBA_Appv", "Portion"),
    ("Selected", "UrbanRural", "New", "RealEstate", "Recession"),
    frozen=("ChgOffPrinGr", "Selected", "UrbanRural", "New", "Recession"),
    real=("Portion",),
)
_CREDIT_NUMBERS = ("duration", "amount", "age")

RECIPES = {
    "german": Recipe(
        readers.german,
        ("duration", "amount", "personal_status", "age"),
        ("status",),
        frozen=("personal_status",),
        rising=("age",),
        same_people=True,
    ),
    "sba": _SBA,
    "student": Recipe(
        readers.student,
        ("age", "absences", "G1", "G2"),
        ("studytime", "famsup", "higher", "internet", "health"),
        frozen=("famsup", "health"),
        rising=("age", "G1", "G2"),
        falling=("absences",),
    ),
    "adult": Recipe(
        readers.adult,
        ("age", "education_num", "capital_gain", "capital_loss", "hours_per_week", "native_us"),
        ("workclass", "education", "marital_status", "occupation", "relationship"),
        frozen=("native_us", "marital_status", "relationship"),
        rising=("age", "education_num"),
    ),
    "sba-reduced": replace(
        _SBA,
        numeric=(*_JOBS, "GrAppv", "SBA_Appv", "Portion"),
        categorical=("UrbanRural", "New", "RealEstate"),
        frozen=("UrbanRural", "New"),
    ),
    "credit": Recipe(
        readers.credit,
        _CREDIT_NUMBERS,
        tuple(name for name in readers.GERMAN_COLUMNS if name not in _CREDIT_NUMBERS),
        frozen=("personal_status", "foreign_worker"),
        rising=("age",),
        same_people=True,
    ),
    "sba-numeric": Recipe(
        readers.sba,
        (*_JOBS, "DisbursementGross", "ChgOffPrinGr", "GrAppv", "SBA_Appv", "daysterm"),
        frozen=("ChgOffPrinGr",),
    ),
    "diabetes": Recipe(
        readers.diabetes,
        readers.DIABETES_FEATURES,
        frozen=("DiabetesPedigreeFunction",),
        rising=("Pregnancies", "Age"),
        real=("BMI", "DiabetesPedigreeFunction"),
    ),
    "loans": Recipe(
        _loans,
        ("annual_income", "savings", "card_debt", "loan_amount", "months_employed", "credit_score"),
        ("housing",),
        rising=("months_employed",),
    ),
}
