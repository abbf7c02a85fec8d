from dataclasses import replace

import numpy as np
import pytest
from joblib import parallel_config

from kdrra_opt import find_recourse
from kdrra_opt.instances.generated import random_instance
from kdrra_opt.methods import batch

INSTANCE = random_instance(7, atoms=400, points=30, integers=2)


def assert_same_as_one_job(results):
    np.testing.assert_array_equal([one.x for one in results], [one.x for one in find_recourse(INSTANCE)])


@pytest.mark.parametrize("mapped_bytes", [10**6, 10**9], ids=["Gram matrix mapped", "sent whole"])
def test_workers_change_nothing(monkeypatch, mapped_bytes):
    monkeypatch.setattr(batch, "_MAPPED_BYTES", mapped_bytes)
    assert_same_as_one_job(find_recourse(INSTANCE, jobs=2))


def test_an_applicants_own_rules_follow_them_to_a_worker():
    box = INSTANCE.actions

    class OneMayNotMove:
        dimension = box.dimension

        def region(self, point, index):
            region = box.region(point, index)
            return region._replace(lower=point, upper=point) if index == 17 else region

    results = find_recourse(replace(INSTANCE, actions=OneMayNotMove()), jobs=2)
    assert [index for index, result in enumerate(results) if result.x is None] == [17]


def test_a_dask_cluster_changes_nothing():
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    with (
        distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"),
        parallel_config(backend="dask"),
    ):
        assert_same_as_one_job(find_recourse(INSTANCE, jobs=2))
