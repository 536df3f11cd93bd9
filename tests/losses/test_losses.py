from math import log, sqrt

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize
from statsmodels.duration.survfunc import CumIncidenceRight

from floorjax.losses.competing_risks import competing_risk_loss, cumulative_incidence
from floorjax.losses.dense import dense_loss, dense_probabilities
from floorjax.losses.people import addressee_loss
from floorjax.losses.term import masked_term
from floorjax.protocol.labels import CENSORED, CHANGE, RIVAL

THREE = jnp.log(jnp.array([1.0, 2, 5]))  # softmax 1/8, 2/8, 5/8; sigmoid 1/2, 2/3, 5/6
FOUR = jnp.log(jnp.array([1.0, 2, 3, 4]))  # softmax 0.1 to 0.4
SILENCE, WEARER, OTHERS, OVERLAP = range(4)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("objective", "logits", "state", "by_hand"),
    [
        ("lstr-mce", THREE, SILENCE, -log(1 / 8)),
        ("lstr-mce", THREE, OVERLAP, -log(2 / 8) - log(5 / 8)),  # two positives count twice
        ("miniroad-mce", THREE, OVERLAP, (-log(2 / 8) - log(5 / 8)) / sqrt(2)),
        ("independent-bce", THREE, WEARER, -(log(1 / 2) + log(2 / 3) + log(1 / 6)) / 3),
        ("four-state-ce", FOUR, OTHERS, -log(0.3)),
    ],
)
def test_dense_objectives_by_hand(objective, logits, state, by_hand, compiled):
    loss = jax.jit(dense_loss, static_argnums=0) if compiled else dense_loss
    assert loss(objective, logits, jnp.array(state)) == pytest.approx(by_hand, rel=1e-5)


def test_four_states_are_marginalised_to_three_columns():
    np.testing.assert_allclose(dense_probabilities("four-state-ce", FOUR), [0.1, 0.2 + 0.4, 0.3 + 0.4], rtol=1e-5)


# Bin 1: change 1/4, rival 1/4, on 1/2. Bin 2: change 1/2, rival 1/3, on 1/6.
HAZARDS = jnp.log(jnp.array([[0.5, 0.5], [3.0, 2.0]]))


@pytest.mark.parametrize(
    ("last_bin", "cause", "chance"),
    [
        (1, CHANGE, 1 / 4),
        (2, CHANGE, 1 / 2 * 1 / 2),
        (2, RIVAL, 1 / 2 * 1 / 3),
        (1, CENSORED, 1 / 2),
        (2, CENSORED, 1 / 12),
    ],
)
def test_competing_risk_likelihood_by_hand(last_bin, cause, chance):
    assert competing_risk_loss(HAZARDS, jnp.array(last_bin), jnp.array(cause)) == pytest.approx(-log(chance), rel=1e-5)


def test_without_covariates_the_fit_is_the_aalen_johansen_estimate():
    rng = np.random.default_rng(0)
    times = np.stack([rng.integers(1, 14, 2000) - rng.random(2000) for _ in range(2)] + [rng.integers(1, 11, 2000)])
    last_bin, cause = np.ceil(times.min(axis=0)).astype(int), np.array([CHANGE, RIVAL, CENSORED])[times.argmin(axis=0)]

    @jax.jit
    @jax.value_and_grad
    def likelihood(flat):
        return competing_risk_loss(jnp.broadcast_to(flat.reshape(10, 2), (2000, 10, 2)), last_bin, cause).mean()

    with jax.enable_x64():
        fitted = minimize(likelihood, np.zeros(20), jac=True, tol=1e-9).x.reshape(10, 2)
    np.testing.assert_allclose(cumulative_incidence(fitted), CumIncidenceRight(last_bin, cause).cinc[0], atol=1e-4)


def test_an_addressee_out_of_view_is_no_evidence():
    # Person 0 addresses person 1, who is in view; 1 addresses 2, who is not; 2 addresses the wearer, unseen.
    term = masked_term(*addressee_loss(jnp.zeros((3, 4)), jnp.array([1, 2, 3]), jnp.array([True, True, False])))
    assert (term.total, term.number) == (pytest.approx(log(2)), 1)
