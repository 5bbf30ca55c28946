"""The files and the commands of docs/changing.md, in the page's order, on a real broker."""

import json
import os
import re
import subprocess
from datetime import datetime, timedelta

from tests.offline import ROOT
from tests.servers.client import unique
from tests.servers.workers import COMMAND


def test_the_page_on_changing_a_pipeline(kafka, tmp_path):
    name = unique("orders")
    page = (ROOT / "docs" / "changing.md").read_text().replace("orders", name)
    for file, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / file).write_text(text)
    start, review, change, backfill, new_secret, go_back = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    changed_at = datetime.fromisoformat(re.search(r"--to (\S+)", go_back)[1])
    source = kafka.create(f"{name}.raw", retention_ms=-1)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TAILRACE_")} | {
        "PATH": f"{COMMAND.parent}:{os.environ['PATH']}",
        "TAILRACE_BOOTSTRAP_SERVERS": kafka.address,
    }
    (tmp_path / "exports").touch()

    def shell(block):
        """As in one terminal, which keeps what was exported."""
        script = f"source ./exports\n{block}export -p > exports"
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == (1 if "# exits 1" in block else 0), done.stderr
        return done.stdout

    def order(number):
        """The first is placed before the change, and the others after it."""
        value = json.dumps({"id": number, "email": "a@example.org", "total": 150})
        time = changed_at + timedelta(hours=number - 1.5)
        kafka.write(source, [{"value": value, "timestamp": int(time.timestamp() * 1000)}])

    order(1)
    shell(start)
    assert f"{name}.large" in shell(review)
    order(2)
    shell(change)
    shell(backfill)
    order(3)
    shell(new_secret)
    shell(go_back)

    shared, large, archive = (kafka.records(f"{name}.{each}") for each in ("shared", "large", "archive"))
    old, new = shared[0]["customer"], shared[-1]["customer"]
    assert old != new
    assert [(each["id"], each.get("cents"), each["customer"]) for each in shared] == [
        (1, None, old),
        (2, 15000, old),
        (3, 15000, new),
        (2, None, new),
        (3, None, new),
    ]
    assert [each["id"] for each in large] == [2, 3]
    assert archive == [{"id": number, "total": 150, "customer": old} for number in (1, 2)]
