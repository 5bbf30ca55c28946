"""The functions that parse text and bytes, together, through a real worker."""

import json


def test_a_line_is_parsed_and_its_readings_exploded_while_a_short_payload_fails_alone(kafka, workers):
    source, target, letters = (kafka.topic() for _ in range(3))
    lines = ["7,Oslo 00ff01 <m><v>2.5</v></m>", "8,Bern 00 <m/>", "9,Graz 000102 <m><v>4</v></m>"]
    kafka.write(source, [json.dumps({"line": line}) for line in lines])
    fields = {
        "parts": "regexp_groups(line, '(?<csv>[^ ]+) (?<hex>[0-9a-f]+) (?<xml>.*)')",
        "site": "from_csv(parts.csv, 'id INT, name STRING').name",
        "vals": "struct(unpack(unhex(parts.hex), '>hB')[0] AS raw, xpath_double(parts.xml, 'm/v') AS volts)",
    }
    steps = [
        *({"field_adder": {"field": field, "expression": text}} for field, text in fields.items()),
        {"explode": {"field": "vals", "into": "reading"}},
        {"field_remover": {"keep": {"names": ["site", "reading.key", "reading.value"]}}},
    ]
    output = {"topic": target, "key": "drop", "headers": "drop"}
    pipeline = workers.pipeline(source, output, steps=steps, dead_letter={"topic": letters})
    workers.start("run", pipeline, "--until-caught-up").exits(0)
    assert sorted((record["site"], *record["reading"].values()) for record in kafka.records(target)) == [
        ("Graz", "raw", 1),
        ("Graz", "volts", 4.0),
        ("Oslo", "raw", 255),
        ("Oslo", "volts", 2.5),
    ]
    assert [letter["error"] for letter in kafka.records(letters)] == ["PAYLOAD_TOO_SHORT"]
