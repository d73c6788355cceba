import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given
from hypothesis import strategies as st

from crowdlib.teaching import baum_welch as bw
from crowdlib.teaching.actions import NONE, TEACH, TEST
from crowdlib.teaching.chains import Links, arrange, unlinked
from tests.teaching import plain_fitting as plain

seeds = st.integers(0, 2**32)
FLAT = ((1.0, 1.0),) * 7


def links(rules, linked):
    joint = Links(np.zeros(rules, int), 2 ** np.arange(rules), np.full(rules, 2**rules))
    return joint if linked else unlinked(rules)


@given(seeds, st.integers(1, 2), st.integers(1, 3), st.booleans())
def test_likelihood_is_the_sum_over_hidden_paths(seed, classes, rules, linked):
    rng = np.random.default_rng(seed)
    rates, history = (
        plain.random_rates(rng, classes, rules),
        plain.random_history(rng, 2, 5, rules, linked),
    )
    found, _ = bw.expect(arrange(*history, links(rules, linked)), bw.to_table(rates))
    assert found == pytest.approx(plain.log_likelihood(*history, rates), abs=1e-10)


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("length", [20, 1500])  # The long one needs rescaling.
def test_counts_give_the_gradient_of_the_likelihood(linked, length):
    rng = np.random.default_rng(1)
    chains = arrange(*plain.random_history(rng, 6, length, 3, linked), links(3, linked))
    table = bw.to_table(plain.random_rates(rng, 2, 3))
    _, counts = bw.expect(chains, table)
    gradient = counts[..., 1] / table - counts[..., 0] / (1 - table)
    for index in np.ndindex(table.shape):
        step = np.zeros_like(table)
        step[index] = 1e-6
        rise = bw.expect(chains, table + step)[0] - bw.expect(chains, table - step)[0]
        assert gradient[index] == pytest.approx(rise / 2e-6, rel=1e-5, abs=1e-4)


def test_threads_share_a_long_history_without_changing_the_sums(monkeypatch):
    rng = np.random.default_rng(0)
    chains = arrange(*plain.random_history(rng, 200, 60, 1), unlinked(1))
    table = bw.to_table(plain.random_rates(rng, 2, 1))
    whole, shared = bw.expect(chains, table), []
    monkeypatch.setattr(bw, "_PART", 1)
    assert len(chains.steps) > 40 * len(chains.moves)
    for cores in (1, 3):
        monkeypatch.setattr(bw, "cpu_count", lambda cores=cores: cores)
        shared.append(np.append(*bw.expect(chains, table)))
    np.testing.assert_array_equal(*shared)
    np.testing.assert_allclose(shared[0], np.append(*whole), rtol=1e-12)


def hmm_for(rates, lessons):
    (know,), (learn,), (lose,), slip, guess = (field[0] for field in rates[:5])
    hmm = CategoricalHMM(2, n_features=2, init_params="", n_iter=1, implementation="scaling")
    hmm.startprob_ = np.array([1 - know, know])
    hmm.transmat_ = np.array([[1, 0], [lose, 1 - lose]])
    if lessons:
        hmm.transmat_ = hmm.transmat_ @ np.array([[1 - learn, learn], [0, 1]])
    hmm.emissionprob_ = np.array([[1 - guess, guess], [slip, 1 - slip]])
    return hmm


def test_each_step_agrees_with_hmmlearn_when_every_action_is_a_test():
    rates = bw.prior_rates(1)
    hmm, lengths = hmm_for(rates, lessons=False), np.arange(1, 40)
    answers = np.concatenate([hmm.sample(n, random_state=n)[0] for n in lengths])
    events = np.column_stack([np.full(len(answers), TEST), 0 * answers, answers])
    chains = arrange(events, np.append(0, lengths.cumsum()), unlinked(1))
    table, flat = bw.to_table(rates), bw.structure(1, 1, (False,) * 3, (True,) * 7, FLAT)
    for _ in range(10):
        result = bw.climb(chains, table, flat, iterations=1, tolerance=0)
        table, ours = result.table, hmm_for(bw.to_rates(result.table), lessons=False)
        hmm.fit(answers, lengths)
        for name in ("startprob_", "transmat_", "emissionprob_"):
            np.testing.assert_allclose(getattr(ours, name), getattr(hmm, name), rtol=0, atol=1e-9)
        assert result.log_likelihood == pytest.approx(hmm.score(answers, lengths), abs=1e-9)


def test_likelihood_agrees_with_hmmlearn_when_a_lesson_follows_every_test():
    rates = bw.prior_rates(1)._replace(leave=np.zeros(1))
    hmm = hmm_for(rates, lessons=True)
    answers = hmm.sample(3000, random_state=0)[0]
    events = np.array([[(TEST, 0, a), (TEACH, 0, NONE)] for a in answers[:, 0]]).reshape(-1, 3)
    found, _ = bw.expect(arrange(events, np.array([0, 6000]), unlinked(1)), bw.to_table(rates))
    assert found == pytest.approx(hmm.score(answers), abs=1e-9)


@given(seeds, st.integers(1, 3), st.booleans())
def test_em_never_lowers_the_objective_nor_lets_guessing_win(seed, classes, linked):
    rng = np.random.default_rng(seed)
    chains = arrange(*plain.random_history(rng, 10, 30, 2, linked), links(2, linked))
    table = bw.to_table(plain.random_rates(rng, classes, 2))
    structure = bw.structure(classes, 2, (True,) * 3, (True,) * 7)
    results = [bw.climb(chains, table, structure, n, 0) for n in range(25)]
    assert np.diff([result.objective for result in results]).min() > -1e-9
    for result in results:
        assert (result.table[:, bw.SLIP] + result.table[:, bw.GUESS]).max() <= 1 + 1e-12
        assert result.log_likelihood == pytest.approx(bw.expect(chains, result.table)[0])


def test_an_empty_history_gives_the_modes_of_the_priors():
    start = plain.random_rates(np.random.default_rng(0), 1, 2)
    rates, likelihood, converged = bw.refit(np.empty((0, 3), int), np.array([0]), start)
    assert converged and likelihood == 0
    np.testing.assert_allclose(
        bw.to_table(rates), [[0.2, 0.2, 0.5, 0.5, 0.2, 0.2, 0.2, 0.5, 0.5, 1]]
    )


def test_tying_and_running_out_of_iterations():
    history = plain.random_history(np.random.default_rng(0), 30, 30, 2)
    tied, _, converged = bw.refit(*history, bw.prior_rates(2))
    assert converged and np.ptp(tied.learn) == 0
    assert np.ptp(bw.refit(*history, tied, tied=False)[0].learn) > 0
    assert not bw.refit(*history, bw.prior_rates(2), iterations=2)[2]


@pytest.mark.parametrize(
    ("event", "end"), [((TEST, 2, 1), 1), ((TEST, 0, NONE), 1), ((TEST, 0, 1), 2)]
)
def test_a_malformed_history_is_refused(event, end):
    with pytest.raises(ValueError, match="must name one of the 2 rules"):
        bw.refit(np.array([event]), np.array([0, end]), bw.prior_rates(2))
