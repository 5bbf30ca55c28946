"""How soon the studio's page shows a saved change and a chosen row, with many samples or many fields.

python -m benchmarks.studio
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

from tools.studio import ROOT, chromium, studio

SAVES = 5
PIPELINE = """\
name: NAME
input: {topic: in}
steps: [field_remover: {keep: {names: FIELDS}}, field_replacer: {field: f0, expression: pseudonym(_value)}]
key: drop
headers: drop
outputs: [{topic: out}]
"""


def many_samples():
    readings = [*map(json.loads, (ROOT / "pipelines/sensors.jsonl").read_text().splitlines())]
    text = (ROOT / "pipelines/sensor-anonymization.yaml").read_text().replace("sensor-anonymization", "NAME")
    return text, [readings[n % len(readings)] | {"sensorId": f"sensor-{n}"} for n in range(10_000)]


def many_fields():
    names = [f"f{number}" for number in range(500)]
    records = [{name: f"{name} of {number}" for name in names} for number in range(100)]
    return PIPELINE.replace("FIELDS", json.dumps(names)), records


def measure(page, folder, text, records, view):
    """Seconds until a save shows, until a row chosen then shows, and until all samples have run."""
    file, samples = folder / "pipeline.yaml", folder / "samples.jsonl"
    file.write_text(text)
    samples.write_text("".join(json.dumps(record) + "\n" for record in records))

    def seconds_until(condition, start):
        page.wait_for_function(f"() => {condition}")
        return time.monotonic() - start

    with studio(file, samples) as address:
        page.goto(f"{address}#view={view}")
        page.get_by_text("Following").wait_for()
        for save in range(SAVES):
            saved = time.monotonic()
            file.write_text(text.replace("NAME", f"version{save}"))
            shown = seconds_until(f"document.querySelector('h1').textContent == 'version{save}'", saved)
            clicked = time.monotonic()
            page.evaluate(f"document.querySelectorAll('a.row, a.record')[{save + 1}].click()")
            chosen = seconds_until("document.body.dataset.place == location.hash", clicked)
            done = seconds_until("document.querySelector('#status').textContent.includes('Following')", saved)
            yield shown, chosen, done


def main():
    print(f"Seconds: the median of {SAVES} saves, and the worst.")
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        for title, case, view in (
            ("10,000 samples", many_samples, "records"),
            ("500 fields", many_fields, "fields"),
        ):
            columns = zip(*measure(browser.new_page(), Path(folder), *case(), view), strict=True)
            figures = [f"{statistics.median(column):.2f} ({max(column):.2f})" for column in columns]
            print("{}: a save shows in {}, a chosen row in {}, all samples in {}".format(title, *figures))


if __name__ == "__main__":
    main()
