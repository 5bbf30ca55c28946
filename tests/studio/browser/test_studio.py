"""The studio in Chromium. Run these with `make test-studio`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tools.studio import ROOT, SECRET, chromium, studio
from worker.authoring.cases import cases_file, load_cases
from worker.formats.json import encode_value
from worker.records.paths import leaves

SHIPPED = sorted(file for file in (ROOT / "pipelines").glob("*.yaml") if ".test" not in file.name)
CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
LABELS = "rows => rows.map(row => [row.dataset.field, row.querySelector('.tag').textContent])"
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, errors, addresses = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: addresses.append(request.url))
    yield page
    page.close()
    assert not errors and all(address.startswith("http://127.0.0.1:") for address in addresses)


@pytest.fixture
def sensors(tmp_path):
    names = ("sensor-anonymization.yaml", "sensors.jsonl")
    return [Path(shutil.copy(ROOT / "pipelines" / name, tmp_path)) for name in names]


def printed(*arguments):
    command = [Path(sys.executable).with_name("tailrace"), *arguments]
    environment = os.environ | {"TAILRACE_HASH_SECRET": SECRET}
    return subprocess.run(command, capture_output=True, text=True, env=environment).stdout


def choose(page, row):
    row.click()
    expect(page.locator("body")).to_have_attribute("data-place", row.get_attribute("href"))


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_the_page_agrees_with_explain_and_preview(page, file, tmp_path):
    cases = load_cases(cases_file(file)).cases
    messages = [dict(message) for case in cases for message in case.inputs or [case.input]]
    if file.stem == "noise-map":  # A record's time may not lie far after its timestamp.
        messages = [message | {"timestamp": None} for message in messages]
    (samples := tmp_path / "samples.jsonl").write_bytes(b"\n".join(map(encode_value, messages)))
    with studio(file, samples, "--envelope") as address:
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("Following")
        outputs = json.loads(printed("explain", file, "--json"))["outputs"]
        for section, output in zip(page.locator(".output").all(), outputs, strict=True):
            drawn = section.locator("a.row").evaluate_all(LABELS)
            for entry in output["fields"] + output["message"]:
                assert [entry["field"], entry["treatment"]] in drawn
        for row in page.locator(".output").first.locator("a.row").all():
            choose(page, row)
            expect(page.locator(".title code")).to_have_text(row.get_attribute("data-field"))

        choose(page, page.locator("#to-records"))
        shown = []
        for row in page.locator(".record").all():
            choose(page, row)
            for message in page.locator(".message").all():
                fields = {name: json.loads(text) for name, text in message.locator("tr").evaluate_all(CELLS)}
                del fields["_kafka.timestamp"]  # The preview does not print it.
                shown.append((message.get_attribute("data-topic"), fields))
    preview = printed("preview", file, samples, "--envelope", "--json")
    lines = [line for line in map(json.loads, preview.splitlines()) if "topic" in line]
    assert lines and [topic for topic, _ in shown] == [line["topic"] for line in lines]
    for (_, fields), line in zip(shown, lines, strict=True):
        parts = {"_kafka": {part: line[part] for part in ("key", "headers") if part in line}}
        assert fields == {str(path): leaf for path, leaf in leaves((line["value"] or {}) | parts)}


def test_a_field_is_changed_by_keyboard_and_a_mistake_is_mended(page, sensors):
    file, text = sensors[0], sensors[0].read_text()
    with studio(*sensors) as address:
        page.goto(address)
        status = page.locator("[data-field=status]").first
        expect(status).to_contain_text("kept")
        page.keyboard.press("ArrowDown")
        expect(page.locator(".title")).to_contain_text("status")
        page.locator("#hash").press("Enter")
        expect(page.locator("dialog .in").last).to_contain_text("pseudonym(_value)")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(status).to_contain_text("hashed")
        page.locator("#undo").press("Enter")
        expect(status).to_contain_text("kept")
        assert file.read_text() == text

        file.write_text(text.replace("field_mapper", "field_maper"))
        expect(page.locator(".mistake .out")).to_contain_text("field_maper")
        expect(page.locator(".fix")).to_contain_text("field_mapper")
        file.write_text(text)
        expect(page.locator(".title")).to_contain_text("status")


def test_a_record_is_tried_and_saved_and_stays_text(page, sensors):
    sensors[1].write_text(json.dumps({"pressure": 2, "unit": "<img src=x>"}))
    with studio(*sensors) as address:
        page.goto(f"{address}#view=records")
        page.locator("#expression").press_sequentially("concat(unit, pressure)")
        expect(page.locator("#answer")).to_have_text('"<img src=x>2"')
        page.locator("#subject").select_option("after normalize")
        expect(page.locator("#answer")).to_have_text('"<IMG SRC=X>200"')
        page.locator("#case-name").fill("markup")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("<img src=x>")
        assert page.locator("img").count() == 1  # The logo.
        page.locator("dialog .primary").click()
        expect(page.locator("#undo")).to_be_visible()
    assert "1 passed, 0 failed" in printed("test", sensors[0])


def test_a_breach_of_the_policy_shows_with_its_line(page, sensors, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("hide: {words: [pressure]}")
    with studio(*sensors, "--policy", policy) as address:
        page.goto(address)
        expect(page.locator(".mistake").first).to_contain_text("sensor-anonymization.yaml:")
        expect(page.locator(".problem").first).to_contain_text("pressure")
        policy.write_text("hide: {words: [iban]}")
        expect(page.locator("#status")).to_contain_text("Following")


def test_samples_come_from_a_topic_and_nothing_is_written(page, kafka, tmp_path):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, [b'{"n": 1}', b"not JSON", b'{"n": 3}'])
    file = tmp_path / "p.yaml"
    file.write_text(f"name: p\ninput: {{topic: {source}}}\noutputs: [{{topic: {target}}}]\n")
    with studio(file, "--from-topic", "10", "-b", kafka.address) as address:
        page.goto(f"{address}#view=records")
        expect(page.locator(".record")).to_have_count(3)
        page.get_by_role("link", name="1 failed").click()
        expect(page.locator("#failure")).to_contain_text("Failed in decode")
    assert not kafka.values(target)
