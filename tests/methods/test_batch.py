import numpy as np
import pytest
from joblib import parallel_config

from kdrra_opt import find_recourse
from kdrra_opt.instances.generated import random_instance

INSTANCE = random_instance(7, atoms=400, points=30, integers=2)  # large enough for joblib to map its arrays


def assert_same_as_one_job(results):
    np.testing.assert_array_equal([one.x for one in results], [one.x for one in find_recourse(INSTANCE)])


def test_workers_change_nothing():
    assert_same_as_one_job(find_recourse(INSTANCE, jobs=2))


def test_a_dask_cluster_changes_nothing():
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    with (
        distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"),
        parallel_config(backend="dask"),
    ):
        assert_same_as_one_job(find_recourse(INSTANCE, jobs=2))
