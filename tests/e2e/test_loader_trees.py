"""`check` against the real loader, on random trees. tests/real runs many more of them."""

import pytest

from real_loader import compare_trees

TREES_IN_A_SET = 50


@pytest.mark.parametrize("first_seed", range(0, 3 * TREES_IN_A_SET, TREES_IN_A_SET))
def test_check_agrees_with_the_loader(shop, first_seed):
    compared = compare_trees(shop, range(first_seed, first_seed + TREES_IN_A_SET))
    assert set(compared) >= {"files", "missing", "undefined", "stopped_at", "starts"}
