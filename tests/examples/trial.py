"""Takes one example through `preview` and `run`, and compares what they give."""

import io
import json
import re
import shutil
from collections import defaultdict
from datetime import datetime
from decimal import Decimal
from functools import partial

import fastavro
import regex
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from tests.examples import catalog
from tests.formats.connect.support import as_plain_json
from tests.servers.client import unique
from worker.encryption.ciphertexts import as_ciphertext

ENCODING = ("format", "schema", "message", "framing")
ERASED = "c-1042"


class Trial:
    def __init__(self, example, kafka, workers, registry_url):
        self.place, self.kafka, self.workers = example.place, kafka, workers
        self.pipeline = example.under(unique("example"))
        self.records = [*filter(None, map(self._addressed, catalog.records()))]
        if self._input_format == "text":
            self.records = [record | {"value": _as_json(record["value"])} for record in self.records]
        self._converters = {}
        self.file = workers.folder / f"{self.pipeline['name']}.yaml"
        self.file.write_text(json.dumps(self.pipeline))
        shutil.copytree(catalog.SHIPPED, workers.folder, dirs_exist_ok=True)  # For its tables and schemas.
        workers.settings["schema_registry_url"] = registry_url
        workers.settings["wrapping_secret"] = "a-wrapping-secret-for-examples"
        registry = SchemaRegistryClient({"url": registry_url})
        # None of them is Tailrace's own, so a message in the wrong format cannot be read.
        self.readers = {
            "text": bytes.decode,
            "json": lambda data: json.loads(data, parse_float=Decimal),
            "avro": AvroDeserializer(registry, conf={"subject.name.strategy.type": "TOPIC"}),
            "json-schema": lambda data: json.loads(data[5:], parse_float=Decimal),
            "connect-json": lambda data: as_plain_json(**json.loads(data, parse_float=Decimal)),
        }
        for topic in {*self._named_inputs, *(each["topic"] for each in self.records)}:
            kafka.create(topic)
        self._offline = workers.folder / f"{self.pipeline['name']}-offline.yaml"
        self._offline.write_text(json.dumps(json.loads(self.file.read_text(), object_hook=self._listed)))

    def _listed(self, options):
        """`run` reads a request from the rule's topic. `preview` has no broker, and gets it from a file."""
        if topic := options.get("values_from", {}).get("topic"):
            self.kafka.create(topic, cleanup_policy="compact")
            self.kafka.write(topic, [{"key": ERASED, "value": "{}"}])
            (file := self.workers.folder / "erased.txt").write_text(f"{ERASED}\n")
            options["values_from"] = {"file": str(file)}
        return options

    @property
    def _named_inputs(self):
        topics = self.pipeline["input"].get("topic", [])
        return [topics] if isinstance(topics, str) else topics

    def _addressed(self, record):
        """The record in its own topic if the example reads that, or else in the first that it names."""
        topic = f"{self.pipeline['name']}-{record.get('topic')}"
        if pattern := self.pipeline["input"].get("pattern"):
            is_read = "topic" in record and regex.fullmatch(pattern, topic)
            return record | {"topic": topic} if is_read else None
        return record | {"topic": topic if topic in self._named_inputs else self._named_inputs[0]}

    def preview(self, tailrace, copies=1):
        """Keeps the records that a run can take, and notes what each output should get for them."""
        failed = {line["line"] for line in self._previewed(tailrace) if "error" in line}
        if "dead_letter" not in self.pipeline or self._input_format != "json":
            self.records = [each for line, each in enumerate(self.records, 1) if line not in failed]
        self.expected = defaultdict(list)
        for line in self._previewed(tailrace) * copies:
            self.expected[line.get("topic")].append(line)  # Failures have no topic.

    def _previewed(self, tailrace):
        lines = "".join(json.dumps(each) + "\n" for each in self.records)
        ended = tailrace("preview", self._offline, "--envelope", "--json", stdin=lines)
        assert ended.out or not ended.status, f"{self.place}: {ended.err}"
        return [*map(self.readers["json"], ended.out.splitlines())]

    @property
    def _input_format(self):
        return self.pipeline["input"].get("format", "json")

    def feed(self, copies=1):
        """Writes the records. For an input that is not JSON, a pipeline without steps converts them."""
        messages = defaultdict(list)
        for record in self.records:
            message = record | ({} if self._input_format == "text" else {"value": _as_json(record["value"])})
            messages[message.pop("topic")].append(message)
        for topic, batch in messages.items():
            if self._input_format in ("json", "text"):
                self.kafka.write(topic, batch * copies)
            else:
                self._convert(batch * copies, topic)

    def _convert(self, messages, topic):
        if topic not in self._converters:
            source, given = self.kafka.topic(), self.pipeline["input"]
            output = {"topic": topic} | {name: given[name] for name in ENCODING if name in given}
            self._converters[topic] = (
                source,
                self.workers.pipeline(source, output, key="keep", headers="keep"),
            )
        source, converter = self._converters[topic]
        self.kafka.write(source, messages)
        self.workers.catch_up(converter)

    def start(self, *flags):
        return self.workers.start("run", self.file, "--create-topics", *flags, instance_id="only")

    def outputs(self):
        """One whose topic is computed, or has a `{name}`, stands for each such topic that `preview` shows."""
        for output in self.pipeline["outputs"]:
            if isinstance(stated := output["topic"], dict):
                pattern = stated = stated["matches"]
            else:
                pattern = ".+".join(map(re.escape, re.split(r"{\w+}", stated)))
            shown = [topic for topic in self.expected if topic and re.fullmatch(pattern, topic)]
            yield from (output | {"topic": topic} for topic in shown or [stated])

    def verify(self):
        for output in self.outputs():
            where = f"{self.place}, output {output['topic'].removeprefix(self.pipeline['name'] + '-')}"
            expected = self.expected[output["topic"]]
            assert any(line["value"] for line in expected), (
                f"{where}: add a record for it to {catalog.RECORDS}"
            )
            read = self.readers[output.get("format", self.pipeline.get("format", self._input_format))]
            if output.get("framing") == "none":
                read = partial(_bare_avro, json.loads((catalog.SHIPPED / output["schema"]).read_text()))
            found = [
                {
                    "topic": message.topic(),
                    "key": message.key() and message.key().decode(),
                    "value": message.value() and read(message.value()),
                    "headers": {name: value.decode() for name, value in message.headers() or ()},
                }
                for message in self.kafka.read(output["topic"])
            ]
            expected = [{"headers": {}} | line for line in expected]
            if "unmatched" in self.pipeline | output:
                found, expected = map(_without_idle_tombstones, (found, expected))
            if len({each["topic"] for each in self.records}) > 1:  # Then only each key's order is fixed.
                found, expected = (
                    sorted(side, key=lambda each: str(each["key"])) for side in (found, expected)
                )
            assert _comparable(found) == _comparable(expected), where
        if letters := self.pipeline.get("dead_letter"):
            assert len(self.kafka.read(letters["topic"])) == len(self.expected[None]), self.place


def _as_json(value):
    return value and json.dumps(value)


def _bare_avro(schema, data):
    return fastavro.schemaless_reader(io.BytesIO(data), schema)


def _without_idle_tombstones(messages):
    """`preview` cannot know which keys an output holds, so it shows tombstones that `run` may leave out."""
    held, kept = set(), []
    for each in messages:
        if each["value"] or each["key"] in held:
            kept.append(each)
        (held.add if each["value"] else held.discard)(each["key"])
    return kept


def _comparable(value):
    """Formats with a schema have types for what JSON writes as text or as a decimal."""
    match value:
        case dict():
            return {name: _comparable(each) for name, each in value.items()}
        case list():
            return [*map(_comparable, value)]
        case str() if as_ciphertext(value):  # It is another text each time.
            return "a ciphertext", len(value)
        case float():
            return Decimal(repr(value))
        case str() if re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", value):
            return datetime.fromisoformat(value)
    return value
