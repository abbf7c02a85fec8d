from types import SimpleNamespace

import numpy as np
import pytest

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.actions import Box
from kdrra_opt.core.settings import Settings
from kdrra_opt.methods.baselines import BASELINES
from kdrra_opt.methods.baselines.local import local_recourse

ROWS, BOX = np.random.default_rng(0).random((200, 2)), Box([0, 0], [1, 1])
# min(4 x, 1 + x) + y - 2: concave, so a surrogate fitted at a small x overrates the gain from x.
BENT = Networks(
    (np.array([[[1.0, 0], [1, 0], [0, 1]]]), np.array([[[4.0, -3, 1]]])),
    (np.array([[0, -1 / 3, 0]]), np.array([[-2.0]])),
)


@pytest.mark.parametrize("method", list(BASELINES))
def test_whatever_is_returned_the_real_model_accepts_and_nothing_is_proved(method):
    results = local_recourse(BENT, ROWS, BOX, ROWS[BENT.scores(ROWS)[0] < 0][:6], Settings(baseline=method))
    assert {result.status for result in results} <= {"feasible", "no-solution"}
    for result in results:
        assert (result.bound, result.worst_case) == (None, None)
        assert result.x is None or BENT.scores(result.x)[0] > 0


def test_advice_that_only_the_surrogate_accepts_is_withheld_but_wachter_follows_the_network():
    point = np.array([[0.2, 0.3]])
    [plain] = local_recourse(BENT, ROWS, BOX, point, Settings(baseline="margin", parameters={"margin": 0}))
    [wachter] = local_recourse(BENT, ROWS, BOX, point, Settings(baseline="wachter"))
    assert (plain.status, plain.x, "LIME surrogate" in plain.message) == ("no-solution", None, True)
    assert 0 < BENT.scores(wachter.x)[0] < 0.03


def test_a_linear_model_without_gradients_gets_its_own_optimum():
    model = SimpleNamespace(scores=lambda points: (points @ [4.0, 1.0] - 2)[None])
    [result] = local_recourse(model, ROWS, BOX, np.zeros((1, 2)), Settings(baseline="margin"))
    assert result.x == pytest.approx([0.75, 0], abs=0.01)
