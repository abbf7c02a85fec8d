import numpy as np
import pytest
from scipy.stats import binom

from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.core.errors import InputError


def test_draws_are_rounded_up_and_pay_for_every_trial():
    assert Wilks().draws == 1379
    assert Wilks(trials=100).draws == 2297


def test_a_point_passes_with_its_share_to_the_power_of_the_draws():
    wilks = Wilks(0.8, 0.9)
    scores = 0.9 - np.random.default_rng(0).random((20_000, wilks.draws))
    rate = np.mean([wilks.passes(row) for row in scores])
    assert rate == pytest.approx(0.9**wilks.draws, abs=0.008)
    assert rate < 0.2


def test_a_search_keeps_its_confidence_only_if_it_declares_its_trials():
    """Each of ten points is rejected by its own tenth of the models, the worst case for a search."""
    rng = np.random.default_rng(0)

    def false_claims(wilks):
        rejected = rng.integers(10, size=(3000, 1, wilks.draws))
        searches = np.where(rejected == np.arange(10)[:, None], -1.0, 1.0)
        return np.mean([any(map(wilks.passes, points)) for points in searches])

    assert false_claims(Wilks(0.8, 0.901)) > 0.8
    assert 0.1 < false_claims(Wilks(0.8, 0.901, trials=10)) < 0.2


def test_too_few_or_too_many_draws_are_refused():
    with pytest.raises(InputError, match="needs 1,379"):
        Wilks().passes(np.ones(1378))
    with pytest.raises(InputError, match="above the limit"):
        Wilks(share=1 - 1e-9)


def test_the_risk_is_the_share_at_which_so_few_rejections_become_unlikely():
    wilks = Wilks(trials=4)
    for rejections in (0, 1, 30):
        risk = wilks.risk(np.where(np.arange(wilks.draws) < rejections, 0.0, 1.0))
        assert binom.cdf(rejections, wilks.draws, risk) == pytest.approx(0.001 / 4)
        assert (risk <= 0.005) == (rejections == 0)
    assert wilks.risk(-np.ones(wilks.draws)) == 1
