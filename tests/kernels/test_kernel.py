import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.gaussian_process.kernels import Matern, RationalQuadratic
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

from kdrra_opt import Kernel, Shift
from kdrra_opt.kernels.ball import build_balls

ATOMS = np.random.default_rng(0).normal(size=(30, 3))
REFERENCES = {
    "rbf": rbf_kernel(ATOMS, gamma=0.25),
    "laplacian": laplacian_kernel(ATOMS, gamma=0.25),
    "matern": Matern(2.0, nu=1.5)(ATOMS),
    "matern52": Matern(2.0, nu=2.5)(ATOMS),
    "imq": RationalQuadratic(2.0, alpha=0.5)(ATOMS),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_kernels_equal_scikit_learns(name):
    np.testing.assert_allclose(Kernel(name, 0.25)(ATOMS, ATOMS), REFERENCES[name], atol=1e-12)


def test_median_rule_ignores_duplicates():
    expected = 1 / np.median(pdist(ATOMS, "sqeuclidean"))
    assert Kernel().fitted(np.vstack([ATOMS, *[ATOMS[:1]] * 100])).gamma == pytest.approx(expected)
    assert Kernel().fitted(np.ones((5, 2))).gamma == 1


def test_mmd_of_two_points():
    assert Kernel("rbf", 2.0).mmd(np.array([[0.0]]), np.array([[1.0]])) == pytest.approx(
        np.sqrt(2 - 2 * np.exp(-2))
    )


@pytest.mark.parametrize("gamma", [1e-6, 1.0, 1e3])
def test_factor_survives_duplicates_and_singular_matrices(gamma):
    (ball,) = build_balls([Shift(np.vstack([ATOMS, ATOMS]), ATOMS + 1e-9)], Kernel("rbf", gamma))
    assert len(ball.gram_factor) < len(ball.atoms)
    np.testing.assert_allclose(ball.gram_factor.T @ ball.gram_factor, ball.gram, atol=1e-12)
