"""Lookup tables that change while the worker runs."""

import json

from tests.servers.client import unique


class Asking:
    def __init__(self, kafka, workers, **lookup):
        self.kafka, self.source, self.target = kafka, kafka.topic(), kafka.topic()
        steps = [{"lookup": {"match": "k", "into": "row", **lookup}}]
        self.pipeline = workers.pipeline(self.source, self.target, steps=steps)

    def ask(self, key):
        self.kafka.write(self.source, [json.dumps({"k": key}).encode()])

    def answer(self, worker):
        asked = self.kafka.ends(self.source)
        worker.until(lambda: self.kafka.committed(self.pipeline.stem, self.source) == asked)
        return self.kafka.records(self.target)[-1].get("row")


def test_a_file_reloads_through_a_swapped_link_and_a_bad_one_keeps_the_old_rows(kafka, workers, tmp_path):
    def publish(text):
        (version := tmp_path / unique("..version")).mkdir()
        (version / "sites.csv").write_text(text)
        (tmp_path / "..next").symlink_to(version)
        (tmp_path / "..next").replace(tmp_path / "..data")

    publish("id,city\n1,Lyon\n")
    (tmp_path / "sites.csv").symlink_to("..data/sites.csv")
    asking = Asking(kafka, workers, file="sites.csv", by="id", fields=["city"])
    worker = workers.start("run", asking.pipeline).ready()
    for text, event, stale in (
        ("id,city\n1,Nice\n2,Metz\n", "reloaded", 0),
        ("id,city\n1,a,b\n", "old rows", 1),
    ):
        publish(text)
        worker.until(lambda event=event: worker.logs(event))
        asking.ask(1)
        assert asking.answer(worker) == {"city": "Nice"}
        assert worker.metric("tailrace_lookup_table_stale") == stale
    assert [
        worker.metric(f"tailrace_lookup_{name}") for name in ("table_rows", "hits_total", "misses_total")
    ] == [2, 2, 0]


def test_a_topic_is_loaded_before_the_first_record_and_then_followed(kafka, workers):
    table = kafka.topic(partitions=3, cleanup_policy="compact")
    kafka.write(table, ({"key": str(n), "value": json.dumps({"n": n})} for n in range(50_000)))
    asking = Asking(kafka, workers, topic=table)
    asking.ask(49_999)
    worker = workers.start("run", asking.pipeline)
    assert asking.answer(worker) == {"n": 49_999}

    kafka.write(
        table, [{"key": "1", "value": None}, {"key": "2", "value": "CANARY"}, {"key": "new", "value": "{}"}]
    )
    worker.until(lambda: worker.metric("tailrace_lookup_table_errors_total") == 1)
    worker.until(lambda: worker.metric("tailrace_lookup_table_rows") == 49_999)
    for key, row in ((1, None), (2, None), ("new", {})):
        asking.ask(key)
        assert asking.answer(worker) == row
    assert "CANARY" not in worker.stop().stderr
