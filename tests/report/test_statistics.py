import math

import numpy as np
import pytest
from scipy import stats

from svmbench.report import statistics
from svmbench.report.statistics import RankTest, shifted_logs


def rank_test(scores):
    """Of scores with a row per dataset and a column per solver; lower is better."""
    return statistics.rank_test(scores[:, :, None] - scores[:, None, :])


def test_tied_differences_get_the_exact_p_of_all_sign_changes():
    differences = np.array([5.0, 5, 5, -5, 2, 2, -1, 0, 7, 5])
    exact = stats.wilcoxon(differences[differences != 0], method=stats.PermutationMethod(n_resamples=np.inf))
    assert rank_test(np.column_stack([differences, np.zeros(10)])).adjusted_p[0, 1] == pytest.approx(exact.pvalue)


def test_shifted_geometric_mean_of_a_worked_example():
    # With a shift of 1 ms: sqrt(4 × 9) − 1 = 5.
    assert statistics.shifted_geometric_mean(shifted_logs([0.003, 0.008])) == pytest.approx(0.005)


def test_holm_of_a_worked_example():
    # Sorted: 4 × 0.005, 3 × 0.01, 2 × 0.03, and 1 × 0.04 raised to the one before.
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.holm([0.6, 0.7]).tolist() == [1, 1]


def test_performance_ratios_make_a_failure_infinite():
    seconds = np.array([[1, 2, np.nan], [6, 2, 4], [np.nan] * 3])
    expected = [[1, 2, np.inf], [3, 1, 2], [np.inf] * 3]
    assert statistics.performance_ratios(seconds).tolist() == expected


def test_power_law_exponent():
    assert statistics.power_law_exponent([10, 100, 1000], [2, 200, 20_000]) == pytest.approx(2)


def test_rank_test_of_a_worked_example():
    # The same order on 7 datasets: χ² = 14 with 2 degrees of freedom, and each pair has p = 2/2⁷.
    test = rank_test(np.outer(np.arange(1.0, 8), [1, 2, 3]))
    assert test.mean_ranks.tolist() == [1, 2, 3]
    assert test.friedman_p == pytest.approx(math.exp(-7))
    assert list(test.adjusted_p.values()) == pytest.approx([3 * 2 / 2**7] * 3)
    assert test.cliques() == []


def test_rank_test_matches_scipy():
    scores = np.random.default_rng(0).normal([0, 0.3, 2], size=(15, 3))
    test = rank_test(scores)
    raw = {(a, b): stats.wilcoxon(scores[:, a], scores[:, b]).pvalue for a, b in [(0, 1), (0, 2), (1, 2)]}
    smallest, largest = min(raw, key=raw.get), max(raw, key=raw.get)
    assert test.friedman_p == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    assert test.adjusted_p[smallest] == pytest.approx(3 * raw[smallest])
    assert test.adjusted_p[largest] == pytest.approx(raw[largest])
    assert test.cliques() == [[0, 1]]


def test_solvers_that_always_tie_do_not_differ():
    assert rank_test(np.ones((10, 3))).cliques() == [[0, 1, 2]]


def test_no_pair_differs_unless_friedmans_test_passes():
    pairs = {(0, 1): 0.5, (0, 2): 0.01, (1, 2): 0.5}
    assert RankTest(np.array([1.0, 2, 3]), 0.01, pairs).cliques() == [[0, 1], [1, 2]]
    assert RankTest(np.array([1.0, 2, 3]), 0.2, pairs).cliques() == [[0, 1, 2]]


@pytest.mark.parametrize("solvers", [2, 3, 5, 12])
def test_datasets_needed_is_the_fewest_on_which_a_clean_sweep_is_significant(solvers):
    def swept(datasets):
        return rank_test(np.outer(np.arange(1.0, datasets + 1), range(solvers))).differ(0, 1)

    needed = statistics.datasets_needed(solvers)
    assert swept(needed)
    assert not swept(needed - 1)


def test_interval_matches_scipys_bootstrap_on_many_datasets():
    random = np.random.default_rng(0)
    baseline = random.normal(size=200)
    logs = baseline + random.normal(1, 0.5, 200)
    theirs = stats.bootstrap((logs, baseline), statistics.time_ratio, paired=True, method="percentile", rng=1)
    assert statistics.ratio_interval(logs, baseline) == pytest.approx(theirs.confidence_interval, rel=0.005)


def test_interval_covers_the_truth_on_few_datasets():
    samples = np.random.default_rng(0).normal(3, 0.5, size=(300, 6))
    intervals = [statistics.ratio_interval(logs, np.full(6, 2.0)) for logs in samples]
    assert 0.9 < np.mean([low < math.e < high for low, high in intervals]) < 0.98


def test_no_interval_on_too_few_datasets():
    assert np.isnan(statistics.ratio_interval(np.arange(4.0), np.ones(4))).all()
