"""Which of a study's data sets are at hand."""

import hashlib
import os
from collections.abc import Iterable

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.datasets import RECIPES, load_dataset
from kdrra_opt.experiments.environment import without_paths
from kdrra_opt.experiments.study import Study


def present_datasets(study: Study, names: Iterable[str], *, needed: bool = True) -> list[str]:
    """Those of ``names`` that load. The study notes the others, and stops if all are lacking and ``needed``.

    Their content becomes part of the study's identity.
    """
    present, lacking = [], []
    for name in dict.fromkeys(names):
        if not isinstance(name, str) or name not in RECIPES:
            raise unknown_name("dataset", name, RECIPES)
        try:
            data = load_dataset(name, "none")
        except InputError as error:
            lacking.append(f"The data set {name} is lacking: {_portable(str(error))}.")
            continue
        arrays = data.X, data.y, data.X_shifted, data.y_shifted
        study.inputs[f"dataset {name}"] = hashlib.sha256(b"".join(a.tobytes() for a in arrays)).hexdigest()
        present.append(name)
    if lacking and needed and not present:
        raise InputError("the study has none of its data sets.\n" + "\n".join(lacking))
    study.notes += lacking
    return present


def _portable(message: str) -> str:
    folder = os.environ.get("KDRRA_DATA", "").rstrip(os.sep)
    return without_paths(message.replace(f" {folder}{os.sep}", " KDRRA_DATA/") if folder else message)
