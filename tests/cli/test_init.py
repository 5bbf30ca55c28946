import json
import random
import re
from pathlib import Path

import pytest

from benchmarks.workloads import WORKLOADS
from tests.authoring.streams import STREAMS, Stream
from tests.offline import ROOT


def drafted(tailrace, lines, *options):
    """The pipeline, which must be sound and pass its audit, and the records that it makes."""
    Path("sample.jsonl").write_text("\n".join(lines))
    status, text, err = tailrace("init", "sample.jsonl", *options)
    assert (status, err) == (0, "")
    Path("p.yaml").write_text(text)
    assert tailrace("check", "p.yaml") == (0, "p.yaml: ok\n", "")
    status, out, err = tailrace("preview", "p.yaml", "sample.jsonl", "--strict", "--json")
    assert (status, err) == (0, ""), err or out[:500]
    return text, [json.loads(line)["value"] for line in out.splitlines()]


def contents(value):
    """Every name and every value."""
    if isinstance(value, dict):
        return [*value, *contents(list(value.values()))]
    return [inner for each in value for inner in contents(each)] if isinstance(value, list) else [value]


def at(value, path):
    if isinstance(value, list):
        return [inner for each in value for inner in at(each, path)]
    if not path:
        return [] if value is None else [value]
    head, _, rest = path.partition(".")
    return at(value.get(head), rest) if isinstance(value, dict) else []


# For each workload, the fields that must stay as they are, and those that must not.
EXPECTED = {
    "sensors": ("timestamp mass_flow temperature pressure status unit", "sensorId operator_name operator_email site.zip_code site.lat site.lon"),
    "uplinks": ("uplink_message.decoded_payload.temperature uplink_message.decoded_payload.humidity uplink_message.rx_metadata.rssi", "end_device_ids.device_id end_device_ids.dev_eui end_device_ids.dev_addr uplink_message.rx_metadata.gateway_ids.eui uplink_message.rx_metadata.location.latitude"),
    "clicks": ("event properties.price properties.quantity", "userId anonymousId properties.email context.ip context.traits.name context.traits.phone"),
    "changes": ("op after.country", "after.full_name after.email after.ssn before.email"),
    "hooks": ("repository.size repository.forks_count repository.private", "sender.login sender.avatar_url pusher.email repository.owner.login commits.author.name"),
}  # fmt: skip


@pytest.mark.parametrize("name", EXPECTED)
def test_a_workload_keeps_its_measurements_and_nothing_personal(tailrace, name):
    lines = [line.decode() for line in WORKLOADS[name].values(100 if name == "hooks" else 400)]
    text, results = drafted(tailrace, lines)
    records = [*map(json.loads, lines)]
    measured, personal = (paths.split() for paths in EXPECTED[name])
    for path in measured:
        assert at(results, path) == at(records, path) != []
    left = set(contents(results))
    for path in personal:
        values = set(at(records, path))
        assert values and not values & left, path
        assert not [value for value in values if str(value) in text], path


@pytest.mark.parametrize("make", STREAMS, ids=lambda make: make.__name__)
def test_so_does_a_stream_of_another_kind(tailrace, make):
    stream = Stream(make)
    text, results = drafted(tailrace, map(json.dumps, stream.records))
    texts = "\n".join({each for each in contents(results) if isinstance(each, str)})
    assert not stream.secrets & set(contents(results)), text
    assert not [
        each
        for each in stream.secrets
        if isinstance(each, str) and re.search(rf"\b{re.escape(each)}\b", texts)
    ], text
    assert not [each for each in stream.secrets if str(each) in text]
    for measurements, result in zip(stream.measurements, results, strict=True):
        assert set(measurements) <= set(contents(result)), text


NAMES = ["id", "Id", "lat", "name", "users", "coordinates", "value", "a", "a.b", "b", "*", "", " x ", "0", "7", "$.k", "_kafka", "_value", "`", "it's", "a,b", "x\n", "schema", "payload", "u@example.org", "dev-001", "李"]  # fmt: skip
VALUES = [None, True, 0, 7, 123456, 4111111111111111, 10**30, 1.5, 45.123456, 1e300, "", "ok", "7", "1.5", "1e99", "Ana Silva", "pump-1", "1.5,2.5", "10.0.0.1", "2026-01-01", '{"a":{"b":1}}', "[", "u@example.org", "status"]  # fmt: skip


def anything(chance, depth=0):
    kind = chance.random() if depth else 0
    if kind < 0.3 and depth < 3:
        return {name: anything(chance, depth + 1) for name in chance.sample(NAMES, chance.randrange(6))}
    if kind < 0.45 and depth < 3:
        return [anything(chance, depth + 1) for _ in range(chance.randrange(4))]
    return chance.choice(VALUES)


@pytest.mark.parametrize("seed", range(25))
def test_the_draft_of_any_records_is_sound_and_passes_its_audit(tailrace, seed):
    chance = random.Random(seed)
    records = [anything(chance) | {"temperature": 21.5} for _ in range(chance.choice([1, 3, 30]))]
    text, results = drafted(tailrace, map(json.dumps, records))
    assert not {"Ana Silva", "u@example.org", "10.0.0.1"} & {
        each for each in contents(results) if type(each) is str
    }
    assert not re.search("Ana Silva|example.org|pump-1", text)


def test_each_decision_has_its_reason(tailrace):
    text, [first, *_] = drafted(tailrace, (ROOT / "pipelines" / "sensors.jsonl").read_text().splitlines())
    assert "# - operator_email  # Its name says that it is an email address.\n" in text
    assert (
        '{field: site.lat, expression: "bucket(_value, 0.1)"}  # Its name says that it is a position.\n'
        in text
    )
    assert (first["site"]["lat"], first["site"]["lon"]) == (45.7, 4.8)


def test_the_tutorial_shows_todays_draft_and_its_case_passes(tailrace):
    pipeline, cases = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    assert tailrace("init", ROOT / "pipelines" / "sensors.jsonl").out == pipeline
    Path("sensors.yaml").write_text(pipeline.replace("# - site.city", "- site.city"))
    Path("sensors.test.yaml").write_text(cases)
    assert tailrace("test", "sensors.yaml").status == 0


def test_a_number_that_repeats_an_id_goes_and_one_that_meets_it_by_chance_stays(tailrace):
    records = [{"user_id": 50_000 + n, "copy": 50_000 + n, "watts": 50_007} for n in range(50)]
    text, results = drafted(tailrace, map(json.dumps, records))
    assert [*results[0]] == ["user_id", "watts"]
    assert "- watts  # It sometimes matches user_id" in text


def drafted_from(tailrace, make):
    records = [make(n) for n in range(60)]
    return records, drafted(tailrace, map(json.dumps, records))[1]


def test_a_short_id_is_hashed_by_its_name_or_else_left_out(tailrace):
    def make(n):
        ids = {
            "wearer": n % 7,
            "unit": n % 8,
            "user_index": n % 9,
            "cell": {"lac": n % 11},
            "rig": 20 + n % 5,
        }
        return ids | {"vin": f"WVWZZZ1JZ3W38600{n % 5}", "last4": 4200 + n, "knock_count": n % 4}

    records, results = drafted_from(tailrace, make)
    assert [each for each in contents(results) if type(each) is int] == at(records, "knock_count")
    assert ("wearer" in results[0], "rig" in results[0]) == (True, False)


def test_a_reading_that_is_named_like_an_id_or_a_position_stays(tailrace):
    records, results = drafted_from(
        tailrace, lambda n: {"lat_accel": n / 97, "lat_ms": n + 0.25, "mac_retries": n % 3, "plate_gap": n}
    )
    assert results == records


def test_a_vague_word_does_not_make_a_personal_number_a_reading(tailrace):
    personal = ("phone_us", "phone_alt", "ssn_value", "zip_current")
    _, results = drafted_from(
        tailrace, lambda n: {"phone_battery": n % 100, **dict.fromkeys(personal, 2_665_600_858 + n)}
    )
    assert {name for each in results for name in each} == {"phone_battery"}


def test_a_value_is_judged_by_the_name_of_its_object(tailrace):
    def make(n):
        fields = {"latitude": 52.52 + n / 1e5, "device_id": n, "age": 30 + n, "sensor": 500 + n}
        return {name: {"value": value} for name, value in fields.items()}

    _, [first, *_] = drafted_from(tailrace, make)
    assert at(first, "latitude.value") + at(first, "age.value") + at(first, "sensor.value") == [52.5, 500]
    assert re.fullmatch("[0-9a-f]{32}", first["device_id"]["value"])


@pytest.mark.parametrize("latitude", ["latitude", "longitude", "gpsLat", "Vehicle.Location.Latitude"])
def test_a_position_among_named_readings_is_left_out(tailrace, latitude):
    readings = [(latitude, 52.520008), ("engine_speed", 1800), ("latency", 8.25), ("fuel_level", 41.57)]
    pairs = [{"name": name, "value": value} for name, value in readings]
    _, results = drafted_from(tailrace, lambda n: pairs[n % 4] | {"signals": pairs, "seq": n})
    assert at(results, "value") == at(results, "signals.value") == []
    _, results = drafted_from(tailrace, lambda n: pairs[1 + n % 3])
    assert results[:3] == pairs[1:]


@pytest.mark.parametrize("text", ["home/okafor/temp", "sensor.okafor_battery", "Okafor's pulse"])
def test_text_that_says_whose_reading_it_is_goes(tailrace, text):
    _, results = drafted_from(tailrace, lambda n: {"source": text, "what": "battery_level", "level": n})
    assert results[0] == {"what": "battery_level", "level": 0}


def test_degrees_are_coarsened_if_named_and_left_out_if_not_but_three_axes_stay(tailrace):
    def make(n):
        place = [48.850341 + n / 1e5, 2.348801 + n / 1e5]
        axes = [0.012341 + n / 1e5, -0.104327, 9.806651]
        return {"fix": [*place, 35.5], "gps_reading": place, "imu": axes, "imei_value": 490154203237518 + n}

    records, [first, *_] = drafted_from(tailrace, make)
    assert ("fix" in first, first["gps_reading"]) == (False, [48.8, 2.3])
    assert first["imu"] == records[0]["imu"]
    assert re.fullmatch("[0-9a-f]{32}", first["imei_value"])


def test_a_harmless_word_is_judged_with_its_surroundings(tailrace):
    personal = {
        "balances": {"total": 12.5},
        "account": {"available": 12.5},
        "user": {"weight": 70.5},
        "billing_state": "CA",
        "is_male": True,
        "error": "no user asilva",
        "system": "asilva-laptop",
        "card_count": 4111111111111111,
    }
    harmless = {"weight": 2.5, "state": "open", "awsRegion": "us-east-1", "device": "Mobile", "forks": 3}
    places = {"position": [13.404954, 52.520008], "origin": {"value": 52.520008}}
    _, [result] = drafted(tailrace, [json.dumps(personal | harmless | places)])
    assert result == harmless | {"position": [13.4, 52.5], "origin": {"value": 52.5}}


def test_a_later_sample_may_lack_an_optional_field_but_no_other(tailrace):
    drafted(tailrace, ['{"temp":1,"extra":{"pump_id":4}}', '{"temp":2}'])
    assert tailrace("preview", "p.yaml", "--strict", stdin='{"temp":3}').status == 0
    assert "temp matched nothing" in tailrace("preview", "p.yaml", stdin='{"tmp":3}').out


def test_a_schema_file_gives_the_format(tailrace):
    schema = WORKLOADS["uplinks"].schema_file
    text, results = drafted(
        tailrace, [line.decode() for line in WORKLOADS["uplinks"].values(30)], "--schema", schema
    )
    assert "format: avro" in text
    assert re.fullmatch("[0-9a-f]{32}", results[0]["end_device_ids"]["dev_eui"])


def test_messages_that_are_arrays_get_a_root(tailrace):
    text, [first] = drafted(tailrace, ['[{"bn":"urn:dev:mac:0024befffe804ff1/","n":"temperature","v":21.5}]'])
    assert "root: items" in text
    assert first == {"items": [{"n": "temperature", "v": 21.5}]}


def test_connects_envelope_is_recognised(tailrace):
    fields = [{"field": "email", "type": "string"}, {"field": "total", "type": "double"}]
    message = {
        "schema": {"type": "struct", "fields": fields},
        "payload": {"email": "a@example.org", "total": 1.5},
    }
    text, [first] = drafted(tailrace, [json.dumps(message)])
    assert "format: connect-json" in text
    assert first == {"total": 1.5}


def test_envelopes_and_bad_lines(tailrace):
    status, out, _ = tailrace("init", "--envelope", stdin='{"key":"k","value":{"temp":1}}\n{"value":null}')
    assert (status, "- temp\n" in out, "topic: events\n" in out) == (0, True, True)
    status, _, err = tailrace("init", stdin='{"temp":1}\n{"temp":2}\n{"temp":CANARY}')
    assert (status, "1 of the records could not be read" in err, "CANARY" in err) == (0, True, False)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("", "no records"),
        ("a,b\n1,2", "not valid JSON"),
        ("7", "not an object"),
        ('{"name":"Ana"}', "No field"),
    ],
)
def test_without_anything_to_keep_it_says_why(tailrace, lines, cause):
    status, out, err = tailrace("init", stdin=lines)
    assert (status, out, cause in err) == (2, "", True)
