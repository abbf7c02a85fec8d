from dataclasses import replace

import numpy as np
import pytest

from kdrra_opt.core.settings import Settings
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import Shift
from kdrra_opt.methods.batch import find_recourse


@pytest.fixture
def advise():
    def results(instance, method, solver="auto", **parameters):
        return find_recourse(instance, Settings(solver=solver, baseline=method, parameters=parameters))

    return results


@pytest.fixture
def linear():
    def instance(nominal, actions, points, samples=None, reference=None, rivals=1):
        shifts = [Shift([nominal] if samples is None else samples)]
        built = Instance.from_shifts(nominal, shifts, actions, np.atleast_2d(points), rivals=rivals)
        return replace(built, reference=reference)

    return instance
