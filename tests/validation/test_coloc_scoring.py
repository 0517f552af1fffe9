import numpy as np

from validation.coloc import found_at


def test_true_calls_are_counted_at_the_best_threshold_within_the_false_share():
    h4, shares = np.array([0.9, 0.8, 0.7, 0.6, 0.5]), np.array([True, False, True, True, False])
    assert [found_at(h4, shares, false) for false in (0.1, 0.25, 0.5)] == [1, 3, 3]


def test_no_threshold_parts_ties_or_calls_a_locus_with_no_answer():
    assert found_at(np.array([1.0, 1.0]), np.array([True, False]), 0.1) == 0
    assert found_at(np.array([0.9, 0.0]), np.array([True, True]), 0.1) == 1
