import re
from contextlib import closing

from tests.servers.workers import Workers


def test_the_demo_shows_events_anonymized_and_ends_by_itself(tmp_path):
    with closing(Workers(None, tmp_path)) as workers:
        shown = workers.start("demo", hash_secret=None).exits(0, seconds=60).stdout
    assert re.search(r'key "flowrate001" → "[0-9a-f]{32}"', shown)
    assert re.search(r'- operator_name +"Operator 12"', shown)
    assert re.search(r"[1-9][0-9,]{3,} consumed, .* 0 failed", shown)
