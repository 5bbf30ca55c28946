from collections import Counter

import pytest

from tests.fuzz.comparison import MISSES, compare
from worker.formats.json.pruning import PruningReader
from worker.formats.json.sparse import SparseReader


@pytest.mark.parametrize("reader", [SparseReader, PruningReader])
def test_a_projection_changes_no_result_and_no_failure(reader, tmp_path):
    counts = sum((compare(seed, 750, tmp_path, reader) for seed in range(60)), Counter())
    # Or there would be little to compare.
    assert min(counts["written"], counts["projected"], counts["invalid"]) > counts["messages"] / 6
    assert min(counts[kind] for kind in MISSES) > 10, counts
