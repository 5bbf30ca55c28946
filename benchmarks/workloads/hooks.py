"""GitHub's webhooks: about 10,000 bytes, in hundreds of shapes.

The payloads are those of the npm package @octokit/webhooks-examples, by the Octokit contributors, under the
MIT licence. npm fetches it once, and it stays in the user's cache with its licence.
"""

import json
import subprocess
import tarfile
from functools import cache

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import identifier
from tests.servers.java import cached

SUBJECTS = 1_000_000
VERSION = "7.6.1"


def record(number, chance):
    payload = chance.choice(_examples()) | {"delivery": identifier(chance)}
    if payload.get("sender"):
        payload["sender"] = payload["sender"] | {"login": f"user-{SUBJECT}"}
    return payload


@cache
def _examples():
    index = cached(f"webhooks-examples-{VERSION}", _download) / "package/api.github.com/index.json"
    return [example for event in json.loads(index.read_bytes()) for example in event["examples"]]


def _download(folder):
    command = ["npm", "pack", "--silent", f"@octokit/webhooks-examples@{VERSION}"]
    archive = folder / subprocess.check_output(command, cwd=folder, text=True).strip()
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    archive.unlink()
