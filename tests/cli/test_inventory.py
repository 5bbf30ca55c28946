"""`explain --json`."""

import json

STEPS = """
steps:
  - field_renamer: {town: city}
  - field_adder: {field: label, expression: "concat(pseudonym(id), city)"}
  - lookup: {connection: crm, path: /score, post: mask(email), into: score}
  - field_remover: {remove: {names: [email, id]}}
key: {expression: pseudonym(_kafka.key)}
headers: drop
dead_letter: {topic: failed}
"""


def treatments(entry):
    return {source["field"]: source["treatment"] for source in entry["sources"]}


def test_the_inventory_has_each_field_with_its_sources_and_treatment(tailrace, pipeline):
    ended = tailrace("explain", pipeline(STEPS), "--json")
    inventory = json.loads(ended.out)
    [output] = inventory["outputs"]
    fields = {entry["field"]: entry for entry in output["fields"]}
    assert (ended.status, inventory["pipeline"], output["topic"]) == (0, "p", "out")
    assert (fields["city"]["treatment"], treatments(fields["city"])) == ("renamed", {"town": "kept"})
    assert treatments(fields["label"]) == {"id": "hashed", "town": "computed"}
    assert (fields["email"]["treatment"], fields["email"]["sources"]) == ("removed", [])
    assert {entry["field"]: entry["treatment"] for entry in output["message"]} == {
        "_kafka.key": "hashed",
        "_kafka.timestamp": "kept",
    }
    assert [(sent["connection"], treatments(sent)) for sent in output["requests"]] == [
        ("crm", {"email": "masked"})
    ]
    assert {"about": "the headers", "treatment": "removed", "how": ""} in output["notes"]
    assert inventory["dead_letter"] == {"topic": "failed", "include_record": False}


def test_the_inventory_goes_with_no_other_view(tailrace, pipeline):
    ended = tailrace("explain", pipeline(""), "--json", "--mermaid")
    assert ended.status == 2 and "leave out" in ended.err
