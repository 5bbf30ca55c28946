"""The live audit in a worker, on a real broker and registry."""

import json

from tests.formats.avro.support import record
from worker.formats.catalog import RECORD_FORMATS

FINDINGS = "tailrace_audit_findings_total"
FOUND = "the audit found what may be personal data"


def test_a_new_email_field_is_found_in_every_format(kafka, workers, registry_url):
    workers.settings["schema_registry_url"] = registry_url
    source, typed, text = kafka.topic(), kafka.topic(), kafka.topic()
    outputs = {kafka.topic(): format for format in RECORD_FORMATS}
    (workers.folder / "row.avsc").write_text(json.dumps(record("Row", n="long", extra="string")))
    rows = [{"n": n, "extra": "canary@example.org" if n == 30 else "plain"} for n in range(40)]
    kafka.write(source, [json.dumps(row) for row in rows])
    workers.catch_up(workers.pipeline(source, {"topic": typed, "format": "avro", "schema": "row.avsc"}))
    pipeline = workers.pipeline(
        {"topic": typed, "format": "avro"},
        *({"topic": topic, "format": format} for topic, format in outputs.items()),
        {"topic": text, "format": "text", "root": "extra"},
    )
    worker = workers.start("run", pipeline)

    def found_everywhere():
        if {line["output"] for line in worker.logs(FOUND)} == {*outputs, text}:
            return True
        kafka.write(typed, [kafka.values(typed)[30]])  # The audit may have run out of time.
        return False

    worker.until(found_everywhere, 60)
    assert worker.metric(FINDINGS) > len(outputs)
    assert {(line["place"], line["topic"]) for line in worker.logs(FOUND)} == {("field extra", typed)}
    with_email = {message.offset() for message in kafka.read(typed) if b"canary" in message.value()}
    assert {line["offset"] for line in worker.logs(FOUND)} <= with_email
    assert "canary" not in worker.stderr


def test_a_rare_new_field_and_a_renamed_one_show_in_the_metrics(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    steps = [{"field_remover": {"remove": {"names": ["pin"]}}}]
    kafka.write(source, ['{"n":1,"pin":7}'] * 20)
    worker = workers.start("run", workers.pipeline(source, target, steps=steps, key="keep", headers="drop"))
    worker.until(lambda: worker.metric("tailrace_records_consumed_total") == 20)
    assert worker.metric(FINDINGS) == 0

    def have_shown():
        kafka.write(source, [*['{"n":1,"code":7}'] * 5_000, '{"n":1,"canary":"canary@example.org"}'])
        return worker.logs(FOUND) and worker.metric("tailrace_rule_stopped_matching")

    worker.until(have_shown, 60)
    assert worker.metric(FINDINGS) >= 2
    [line] = worker.logs(FOUND)
    assert (line["place"], (line["offset"] - 19) % 5_001) == ("field *", 0)
    assert "canary" not in worker.stderr
