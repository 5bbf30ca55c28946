"""Random erasing pipelines, with what happens to them before a purge. A seed gives the same story."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

SCOPE = "partner"
# What becomes of the field `user_id` on its way to an output.
TREATMENTS = ("plain", "renamed", "keyed", "md5", "pseudonym", "removed", "encrypted")
MISHAPS = (
    "producer renames the field",
    "pipeline renames the field",
    "secret changes",
    "secret is lost",
    "input expires",
    "batch is in flight",
)


class Person(NamedTuple):
    id: str
    name: str


@dataclass
class Output:
    compacted: bool
    treatment: str
    encrypts: bool
    key: str
    headers: str
    restamps: bool
    has_scope: bool

    def steps(self, keys, into):
        fields = ["name", "user_id"] if self.treatment == "encrypted" else ["name"]
        encrypt = [
            {"field_encryptor": {"fields": fields, "subject": "user_id", "keys": keys}}
        ] * self.encrypts
        match self.treatment:
            case "pseudonym":  # The digest is then the subject of the encryption.
                return [{"field_replacer": {"field": "user_id", "expression": "pseudonym(_value)"}}, *encrypt]
            case "renamed":
                return [*encrypt, {"field_renamer": {"user_id": into}}]
            case "keyed" | "md5":
                return [
                    *encrypt,
                    {"field_mapper": {"fields": ["user_id"], "into": into, "hash": self.treatment}},
                ]
            case "removed":
                return [*encrypt, {"field_remover": {"keep": {"names": ["plan", "name"]}}}]
        return encrypt

    def spec(self, topic, keys, into):
        key = {"expression": "pseudonym(_kafka.key)"} if self.key == "hashed" else self.key
        headers = {"set": {"from": "pseudonym(_kafka.key)"}} if self.headers == "hashed" else self.headers
        spec = {"topic": topic, "steps": self.steps(keys, into), "key": key, "headers": headers}
        return (
            spec
            | {"timestamp": "now" if self.restamps else "keep"}
            | ({"hash_scope": SCOPE} if self.has_scope else {})
        )


class Story:
    def __init__(self, seed):
        self.seed = seed
        self._random = random = Random(seed)
        self.people = [Person(self._text("u"), self._text("name")) for _ in range(5)]
        self.erased = self.people[: random.randint(1, 2)]
        # The first seeds meet each mishap alone, and the later ones meet them together.
        self.mishaps = (
            {MISHAPS[seed]} if seed < len(MISHAPS) else {name for name in MISHAPS if random.random() < 0.35}
        )
        self.is_keyed_by_person = random.random() < 0.7
        self.has_header = random.random() < 0.4
        self.field = "_kafka.key" if self.is_keyed_by_person and random.random() < 0.3 else "user_id"
        # Only a list that a worker follows can change while a batch is in flight.
        self.requests = random.choice(
            ["topic", "file"] + ["value"] * ("batch is in flight" not in self.mishaps)
        )
        self.new_name = random.choice(["userId", "USER_ID", "uid"])
        self.expires_whole = random.random() < 0.7
        self.runs_after_request = random.random() < 0.3
        self.partitions = random.randint(1, 2)
        self.outputs = [self._output() for _ in range(random.choice([1, 1, 2]))]

    def __repr__(self):
        shown = {name: value for name, value in vars(self).items() if name not in ("_random", "people")}
        return f"Story({shown})"

    def messages(self, field="user_id"):
        """A record or two of each erased person, and of some others."""
        random = self._random
        people = [*self.erased, *random.choices(self.people, k=6)]
        random.shuffle(people)
        return [
            {
                "key": person.id if self.is_keyed_by_person else self._text("order"),
                "value": f'{{"{field}":"{person.id}","name":"{person.name}","plan":"{self._text("plan")}"}}',
                "headers": {"customer": person.id} if self.has_header else {},
            }
            for person in people
        ]

    def _text(self, kind):
        return f"{kind}-{self._random.getrandbits(40):010x}"

    def _output(self):
        random = self._random
        compacted = random.random() < 0.7
        encrypts = random.random() < (0.3 if compacted else 0.9)
        # A plain topic is erased only if nothing but ciphertexts shows the subject, so that comes often.
        hides_well = not compacted and random.random() < 0.6
        treatments = TREATMENTS[-2:] if hides_well else TREATMENTS
        return Output(
            compacted,
            treatment=random.choice([name for name in treatments if encrypts or name != "encrypted"]),
            encrypts=encrypts,
            key="drop" if hides_well else random.choice(["keep", "hashed"] + ["drop"] * (not compacted)),
            headers="drop" if hides_well else random.choice(["keep", "drop", "hashed"]),
            restamps=random.random() < 0.15,
            has_scope=not encrypts and random.random() < 0.2,
        )
