"""Each recipe of the cookbook gives, on the real servers, just the messages that its page shows."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.json_format import MessageToDict

from tests.cookbook.recipes import recipes
from tests.formats.protobuf.support import read_strictly, unframed
from tests.servers.api import api
from tests.servers.client import unique

AND_MORE = ",…}"


class Cook:
    """Runs one recipe, with all its topics under a prefix of their own."""

    def __init__(self, recipe, kafka, workers, registry):
        self.recipe, self.kafka, self.workers, self.registry = recipe, kafka, workers, registry
        self.prefix = unique("recipe")
        self.pipeline = recipe.example.under(self.prefix)
        self.file = workers.folder / f"{self.prefix}.yaml"
        self.file.write_text(json.dumps(self.pipeline))
        for name, text in recipe.files.items():
            (workers.folder / name).write_text(text)
        self.written = {self._topic(message) for message in recipe.inputs}

    def _topic(self, message):
        return f"{self.prefix}-{message.topic}"

    def run(self):
        partitions = 1 + max(message.parts.get("partition", 0) for message in self.recipe.inputs)
        tables = {step.get("lookup", {}).get("topic") for step in self.pipeline.get("steps", ())} - {None}
        for topic in self.written | tables:
            self.kafka.create(topic, partitions, cleanup_policy="compact" if topic in tables else "delete")
        for messages in self.recipe.runs:
            for topic, batch in groupby(messages, self._topic):
                self.kafka.write(topic, [{"value": self._encoded(sent), **sent.parts} for sent in batch])
            self.workers.catch_up(self.file, "--create-topics")

    def _encoded(self, message):
        if self.pipeline["input"].get("format") != "avro":
            return message.value
        schema = self.recipe.files[self.pipeline["input"]["schema"]]
        serialize = AvroSerializer(self.registry, schema, conf={"subject.name.strategy.type": "TOPIC"})
        return serialize(json.loads(message.value), SerializationContext(self._topic(message), "value"))

    def verify(self, all_topics):
        """Reads every topic that the worker has made, so that a stray message is found too."""
        made = {topic for topic in all_topics if topic.startswith(f"{self.prefix}-")} - self.written
        for topic in made | {*map(self._topic, self.recipe.results)}:
            shown = [message for message in self.recipe.results if self._topic(message) == topic]
            found = sorted(self.kafka.read(topic), key=lambda message: message.partition())
            texts = [self._text(message) for message in found]
            assert len(texts) == len(shown), texts
            for message, text, expected in zip(found, texts, shown, strict=True):
                assert {part: getattr(message, part)() for part in expected.parts} == expected.parts
                if expected.value.endswith(AND_MORE):
                    assert (
                        json.loads(expected.value.replace(AND_MORE, "}")).items() <= json.loads(text).items()
                    )
                else:
                    assert text == expected.value

    def _text(self, message):
        formats = {str(output["topic"]): output.get("format") for output in self.pipeline["outputs"]}
        if formats.get(message.topic()) != "protobuf":
            return message.value().decode()
        schema_id, body = unframed(message.value())
        schema = self.registry.get_schema(schema_id).schema_str
        name = json.loads(self.recipe.files[self.pipeline["input"]["schema"]])["name"]
        return json.dumps(MessageToDict(read_strictly(schema, body, name)), separators=(",", ":"))


@pytest.mark.slow
def test_each_recipe_gives_the_messages_that_it_shows(kafka, workers, registry_url):
    registry = SchemaRegistryClient({"url": registry_url})
    cooks = [Cook(recipe, kafka, workers, registry) for recipe in recipes()]
    assert len(cooks) >= 25
    replies = {request: reply for cook in cooks for request, reply in cook.recipe.replies.items()}

    async def answer(request):
        return replies[request.path, await request.text()]

    def failure(cook):
        try:
            cook.run()
            cook.verify(kafka.admin.list_topics(timeout=30).topics)
        except Exception as error:
            error.add_note(f"In the recipe: {cook.recipe.example.place}")
            return error

    with api(answer) as models, ThreadPoolExecutor(8) as threads:
        workers.settings |= {"schema_registry_url": registry_url, "connections__models": models.url}
        if failures := [*filter(None, threads.map(failure, cooks))]:
            raise ExceptionGroup("Some recipes do not work as shown", failures)
