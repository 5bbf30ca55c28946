"""`preview` on a file of samples, for a pipeline that reads topics beside its input."""

import json


def test_a_preview_reads_lookup_topics_and_lists_if_it_is_given_a_broker(kafka, workers, tmp_path):
    table, erasures = (kafka.topic(cleanup_policy="compact") for _ in range(2))
    kafka.write(table, [{"key": "1", "value": '{"tier":"gold"}'}])
    kafka.write(erasures, [{"key": "3", "value": "{}"}])
    steps = [
        {"delete_record": {"field": "k", "values_from": {"topic": erasures}}},
        {"lookup": {"topic": table, "match": "k", "into": "row", "wait": "1h"}},
    ]
    (samples := tmp_path / "samples.jsonl").write_text('{"k":1}\n{"k":2}\n{"k":3}\n')
    arguments = ("preview", workers.pipeline("absent", "out", steps=steps), samples, "--json")
    lines = workers.start(*arguments).exits(0).stdout.splitlines()
    assert [json.loads(line)["value"] for line in lines] == [{"k": 1, "row": {"tier": "gold"}}, {"k": 2}]
    assert "TAILRACE_BOOTSTRAP_SERVERS" in workers.start(*arguments, bootstrap_servers=None).exits(2).stderr

    steps[1]["lookup"]["topic"] = "misspelled"
    misspelled = workers.start("preview", workers.pipeline("absent", "out", steps=steps), samples)
    assert "topic misspelled does not exist" in misspelled.exits(1).stderr
