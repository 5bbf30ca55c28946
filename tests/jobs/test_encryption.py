"""Encrypt, decrypt and destroy keys, on a real broker."""

import json

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

from tests.jobs.support import open_transaction
from tests.servers.client import EAGER_COMPACTION, eventually, unique

WRAPPING = "a-wrapping-secret-for-the-tests"
STATED = {"key": "keep", "headers": "drop"}


def customer(id, number=0):
    return {"id": id, "number": number, "name": f"name of {id}", "address": {"zip": id}}


class Shop:
    """One pipeline encrypts customers, and another decrypts them."""

    def __init__(self, kafka, workers, partitions=1):
        self.kafka, self.workers = kafka, workers
        workers.settings |= {"wrapping_secret": WRAPPING, "hash_secret": None}
        self.source, self.sealed = kafka.topic(partitions=partitions), kafka.topic(partitions=partitions)
        self.keys, self.name = unique("keys"), unique("pipeline")
        self.options = {"fields": ["name", "address"], "keys": self.keys}

    def encrypting(self, *before, **keys):
        steps = [*before, {"field_encryptor": self.options | {"subject": "id"}}]
        return self.workers.pipeline(self.source, self.sealed, name=self.name, steps=steps, **STATED | keys)

    def decrypting(self, source=None, **keys):
        target, steps = self.kafka.topic(), [{"field_decryptor": self.options}]
        return self.workers.pipeline(source or self.sealed, target, steps=steps, **keys), target

    def write(self, records):
        self.kafka.write(
            self.source, [{"key": str(r.get("number")), "value": json.dumps(r)} for r in records]
        )

    def publish(self, records, **settings):
        self.write(records)
        return self.workers.catch_up(self.encrypting(), "--create-topics", **settings)

    def decrypted(self):
        pipeline, target = self.decrypting()
        self.workers.catch_up(pipeline)
        return self.kafka.records(target)

    def purge(self, *flags, rule=None, **settings):
        """It exits 1 at best, since the records still show their ids."""
        pipeline = self.encrypting({"delete_record": rule or {"field": "id", "value": 7}})
        purge = self.workers.start("purge", pipeline, *flags, **settings).exits(1)
        assert not purge.logs("a bug")
        return purge

    def count(self, topic):
        return sum(1 for _ in self.kafka.stream(topic))


def erased(record):
    return record | {"name": None, "address": None} if record["id"] == 7 else record


def by_number(records):
    return sorted(records, key=lambda record: record["number"])


@pytest.fixture
def shop(kafka, workers):
    return Shop(kafka, workers)


@pytest.mark.parametrize("guarantee", ["exactly-once", "at-least-once"])
def test_two_workers_meet_the_same_subjects_while_being_killed(kafka, workers, guarantee):
    shop = Shop(kafka, workers, partitions=4)
    workers.settings |= {"kafka__session_timeout_ms": 3000, "guarantee": guarantee}
    pipeline, records = shop.encrypting(batch={"max_records": 50}), []

    def start(name):
        return workers.start(
            "run", pipeline, "--create-topics", instance_id=name, kafka__group_instance_id=name
        )

    pair = {name: start(name) for name in "ab"}
    for worker in pair.values():
        worker.ready()
    for victim in "aba":
        # Each new subject is in every partition.
        more = [customer(n // 8, n) for n in range(len(records), len(records) + 2_000)]
        before = sum(kafka.ends(shop.sealed).values())
        shop.write(more)
        records += more
        pair[victim].until(lambda before=before: sum(kafka.ends(shop.sealed).values()) > before + 200)
        pair[victim].kill()
        pair[victim] = start(victim).ready()
    eventually(lambda: kafka.committed(shop.name, shop.source) == kafka.ends(shop.source))

    # The ciphertexts are copied, so that they can be sent to a running decryptor a second time.
    ciphertexts, copy = kafka.values(shop.sealed), kafka.topic()
    assert b"name of" not in b"".join(ciphertexts)
    assert len(ciphertexts) == len(records) or guarantee == "at-least-once"
    decrypting, target = shop.decrypting(copy)
    decryptor = workers.start("run", decrypting, guarantee="exactly-once")

    def decrypted():
        before = shop.count(target)
        kafka.write(copy, ciphertexts)
        decryptor.until(lambda: shop.count(target) == before + len(ciphertexts))
        return by_number({each["number"]: each for each in kafka.records(target)[before:]}.values())

    assert decrypted() == records
    shop.purge("--yes")
    assert decrypted() == [*map(erased, records)]


def test_a_purge_shows_its_plan_destroys_once_and_names_what_stays(shop):
    records = [customer(id, number) for number, id in enumerate([7, 8, "7", 70])]
    shop.publish(records)
    keys = shop.kafka.ends(shop.keys)
    plan = shop.purge().stdout
    assert "1 would be destroyed, which cannot be undone" in plan
    assert "these stay readable: _kafka.key, id, number" in plan
    assert "still readable in id of 2 records" in plan
    shop.purge("--yes", rule={"field": "id", "value": 7, "exact_match": False})
    shop.purge("--yes", rule={"condition": "id = 7"})
    assert "no exact rule on its subject" in shop.purge("--yes", rule={"field": "number", "value": 0}).stdout
    assert shop.kafka.ends(shop.keys) == keys

    for destroyed in (1, 0):
        receipt = json.loads(shop.purge("--yes", "--json").stdout)
        assert receipt["key_topics"][0]["keys_destroyed"] == destroyed
        assert receipt["topics"][0]["records_encrypted"] == 2
        assert [each["result"] for each in receipt["subjects"]] == ["not erased"]
    assert [each["name"] for each in shop.decrypted()] == [None, "name of 8", None, "name of 70"]


def test_a_record_from_before_the_encryptor_is_not_taken_for_erased(shop):
    shop.write([customer(7)])
    shop.workers.catch_up(shop.workers.pipeline(shop.source, shop.sealed, name=shop.name))
    shop.publish([customer(7, 1)])
    assert "1 record cannot be erased" in shop.purge("--yes").stdout


def test_a_running_encryptor_drops_a_destroyed_key(shop):
    worker = shop.workers.start("run", shop.encrypting(), "--create-topics").ready()
    shop.write([customer(7)])
    worker.until(lambda: shop.count(shop.sealed) == 1)
    shop.purge("--yes")
    shop.write([customer(7, 1)])
    worker.until(lambda: shop.count(shop.sealed) == 2)
    assert shop.decrypted() == [erased(customer(7)), customer(7, 1)]


def test_a_wrong_secret_stops_every_command_and_a_preview_touches_no_key(shop):
    shop.publish([customer(7)])
    shop.write([customer(8)])
    (decrypting, target), keys = shop.decrypting(), shop.kafka.ends(shop.keys)
    wrong = {"wrapping_secret": "another-secret-of-some-length"}
    for stopped in (
        shop.workers.catch_up(shop.encrypting(), status=1, **wrong),
        shop.workers.catch_up(decrypting, status=1, **wrong),
        shop.purge("--yes", **wrong),
    ):
        assert "TAILRACE_WRAPPING_SECRET does not open the keys" in stopped.stderr
    assert (
        "WRAPPING_SECRET is not set"
        in shop.workers.catch_up(decrypting, status=2, wrapping_secret=None).stderr
    )
    shop.workers.start("preview", shop.encrypting(), "--from-topic", "5", wrapping_secret=None).exits(0)
    assert (shop.kafka.ends(shop.keys), shop.count(shop.sealed), shop.count(target)) == (keys, 1, 0)


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_a_topic_that_could_lose_keys_is_refused(shop, policy):
    shop.kafka.create(shop.keys, cleanup_policy=policy)
    assert "could lose keys" in shop.workers.catch_up(shop.encrypting(), status=1).stderr


def test_a_key_topic_that_is_made_again_stops_the_worker_and_its_successors(kafka, workers, shop):
    pipeline = shop.encrypting()
    worker = workers.start("run", pipeline, "--create-topics").ready()
    shop.write([customer(7)])
    worker.until(lambda: kafka.committed(shop.name, shop.source) == {0: 1})
    stored = kafka.consumer(shop.name).committed([TopicPartition(shop.source, 0)])[0].metadata
    assert set(json.loads(stored)) == {"topic_id", f"key_topic_id.{shop.keys}"}

    kafka.delete(shop.keys)
    kafka.create(shop.keys, cleanup_policy="compact")
    shop.write([customer(7, 1)])
    assert shop.keys in worker.exits(1).stderr
    workers.start("offsets", pipeline, "--to", "earliest", "--yes").exits(0)
    assert "--accept-data-loss" in workers.start("run", pipeline, "--until-caught-up").exits(1).stderr
    assert shop.count(shop.sealed) == 1

    workers.catch_up(pipeline, "--accept-data-loss")
    shop.publish([customer(8, 2)])
    assert shop.count(shop.sealed) == 4


def test_a_decryptor_waits_for_a_key_behind_an_open_transaction(shop):
    shop.kafka.create(shop.keys, cleanup_policy="compact")
    other = open_transaction(shop.kafka, shop.keys, None)
    shop.publish([customer(7)])
    pipeline, target = shop.decrypting()
    decryptor = shop.workers.start("run", pipeline)
    decryptor.until(lambda: "has not been read to its end" in decryptor.stderr)
    assert shop.count(target) == 0
    other.abort_transaction()
    decryptor.until(lambda: shop.count(target))
    assert shop.kafka.records(target) == [customer(7)]


def test_a_key_whose_transaction_is_aborted_is_not_used_again(kafka, shop):
    letters = kafka.topic()
    pipeline = shop.encrypting(dead_letter={"topic": letters})
    worker = shop.workers.start("run", pipeline, "--create-topics", instance_id="a").ready()
    # Another producer takes the worker's id, so its next transaction fails.
    kafka.producer(transactional_id=f"{shop.name}:a").init_transactions()
    shop.write([customer(7), {"number": 1, "name": "nobody's"}])
    worker.until(lambda: shop.count(shop.sealed) == 1)
    assert worker.metric("tailrace_transactions_aborted_total") >= 1
    assert b"MISSING_SUBJECT" in kafka.values(letters)[0]
    assert shop.decrypted() == [customer(7)]


def test_an_interrupted_purge_is_repeated_and_compaction_takes_the_key(kafka, shop):
    kafka.create(shop.keys, partitions=2, **EAGER_COMPACTION)
    shop.publish([customer(7), customer(8, 1)])
    before = {each.key(): each.value() for each in kafka.read(shop.keys)}
    # What a purge leaves that is killed before its commit.
    killed = kafka.producer(transactional_id=f"{shop.name}::purge-keys")
    killed.init_transactions()
    killed.begin_transaction()
    killed.produce(shop.keys, None, b"unfinished")
    killed.flush()
    assert "1 destroyed, and read back" in shop.purge("--yes").stdout
    [destroyed] = [each.key() for each in kafka.read(shop.keys) if each.value() not in before.values()]

    def values():
        return [each.value() for each in kafka.read(shop.keys, "read_uncommitted")]

    kafka.compact(shop.keys, until=lambda: before[destroyed] not in values())
    assert shop.decrypted() == [erased(customer(7)), customer(8, 1)]


def test_avro_keeps_its_types_and_is_erased_by_its_key_alone(kafka, workers, shop, registry_url):
    """The output does not show the subject, and the input has expired."""
    workers.settings["schema_registry_url"] = registry_url
    address = {"type": "record", "name": "Address", "fields": [{"name": "zip", "type": "int"}]}
    kinds = {"id": "long", "number": "long", "name": ["null", "string"], "address": address}
    schema = {
        "type": "record",
        "name": "Customer",
        "fields": [{"name": n, "type": t} for n, t in kinds.items()],
    }
    registry, topic_names = (
        SchemaRegistryClient({"url": registry_url}),
        {"subject.name.strategy.type": "TOPIC"},
    )
    write = AvroSerializer(registry, json.dumps(schema), conf=topic_names)
    read = AvroDeserializer(registry, conf=topic_names)
    kafka.write(
        shop.source, [write(customer(id), SerializationContext(shop.source, "value")) for id in (7, 8)]
    )

    def encrypting(*before):
        steps = [*before, {"field_encryptor": shop.options | {"subject": "id"}}]
        steps.append({"field_remover": {"remove": {"names": ["id"]}}})
        source = {"topic": shop.source, "format": "avro"}
        return workers.pipeline(source, shop.sealed, name=shop.name, steps=steps, **STATED)

    workers.catch_up(encrypting(), "--create-topics")
    kafka.delete_before(TopicPartition(shop.source, 0, 1))
    export = json.loads(workers.start("export", encrypting(), "--subject", "7").exits(0).stdout)
    assert export["value"] == {"number": 0, "name": "name of 7", "address": {"zip": 7}}
    purge = workers.start("purge", encrypting({"delete_record": {"field": "id", "value": 7}}), "--yes")
    assert "these stay readable: number" in purge.exits(0).stdout

    pipeline, target = shop.decrypting({"topic": shop.sealed, "format": "avro"})
    for _ in range(2):  # The second start finds a schema in the registry.
        workers.catch_up(pipeline)
    assert [read(each, SerializationContext(target, "value")) for each in kafka.values(target)] == [
        {"number": 0, "name": None, "address": None},
        {"number": 0, "name": "name of 8", "address": {"zip": 8}},
    ]
    assert len(registry.get_versions(f"{target}-value")) == 1
