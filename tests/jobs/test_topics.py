"""What `--create-topics` makes."""

from confluent_kafka.admin import ConfigResource

from tests.servers.client import unique

YEAR = "31536000000"


def created(kafka, workers, source, *outputs):
    """Each output's cleanup policy and retention."""
    outputs = [{"topic": unique("new"), **each} for each in outputs]
    workers.catch_up(workers.pipeline(source, *outputs, headers="drop"), "--create-topics")
    resources = [ConfigResource("topic", each["topic"]) for each in outputs]
    configs = [kafka.admin.describe_configs([each])[each].result() for each in resources]
    return [(each["cleanup.policy"].value, each["retention.ms"].value) for each in configs]


def test_an_output_is_kept_as_long_as_the_longest_kept_input(kafka, workers):
    inputs = [kafka.topic(retention_ms=YEAR), kafka.topic(retention_ms=1000)]
    assert created(kafka, workers, {"topic": inputs}, {}) == [("delete", YEAR)]


def test_an_output_is_compacted_if_its_key_follows_from_the_key_of_a_compacted_input(kafka, workers):
    source = kafka.topic(cleanup_policy="compact", retention_ms=YEAR)
    assert (
        created(
            kafka,
            workers,
            source,
            {"key": "keep"},
            {"key": {"expression": "pseudonym(_kafka.key)"}},
            {"key": {"expression": "concat(_kafka.key, uuid())"}},
            {"key": {"expression": "site"}, "tombstones": "none"},
            {"key": "drop"},
            {"key": "keep", "compacted": False},
        )
        == [("compact", YEAR)] * 2 + [("delete", "-1")] * 4
    )


def test_an_output_follows_only_the_inputs_that_are_routed_to_it(kafka, workers):
    table, stream = (
        kafka.topic(cleanup_policy="compact,delete", retention_ms=1000),
        kafka.topic(retention_ms=YEAR),
    )
    routes = [{"when": f"_kafka.topic = '{each}'"} for each in (table, stream)]
    assert created(kafka, workers, {"topic": [table, stream]}, *routes, {}) == [
        ("compact,delete", "1000"),
        ("delete", YEAR),
        ("delete", YEAR),
    ]


def test_nothing_is_created_for_a_pipeline_that_compaction_would_have_refused(kafka, workers):
    first, second = unique("new"), unique("new")
    source = kafka.topic(cleanup_policy="compact")
    pipeline = workers.pipeline(source, first, {"topic": second, "when": "consent"})
    assert "unmatched" in workers.catch_up(pipeline, "--create-topics", status=2).stderr
    assert not {first, second} & kafka.admin.list_topics(timeout=30).topics.keys()
