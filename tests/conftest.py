import os
from pathlib import Path

import pytest

# Test workers already fill the cores, and small matrices gain nothing from threads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(os.environ.get("KDRRA_DATA", ""))
    if not (folder / "german" / "german.data").is_file():
        pytest.skip("KDRRA_DATA does not name a folder with the data sets")
    return folder.resolve()


@pytest.fixture(scope="session")
def instance_folder(data_folder):
    folder = data_folder.parent / "instances"
    if not (folder / "optimal-costs.json").is_file():
        pytest.skip("there is no folder of reference instances beside KDRRA_DATA")
    return folder
