"""CPU time and memory of the commands that need no broker, on a small input and on large ones.

python -m benchmarks.commands [COMMAND...]
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.workloads import WORKLOADS

TAILRACE = Path(sys.executable).with_name("tailrace")
RECORDS = 10_000

# What each is called, and its arguments.
RUNS = [
    ("1 record", "preview small.yaml one.jsonl"),
    (f"{RECORDS:,} sensor readings", "preview small.yaml sensors.jsonl"),
    (f"{RECORDS:,} sensor readings, --json", "preview small.yaml sensors.jsonl --json"),
    ("1,000 webhooks", "preview small.yaml hooks.jsonl"),
    ("a 7 MB array of numbers", "preview small.yaml numbers.jsonl"),
    ("a 7 MB array of objects", "preview small.yaml objects.jsonl"),
    ("a 7 MB object", "preview small.yaml names.jsonl"),
    ("1,000 steps", "preview long.yaml one.jsonl"),
    (f"{RECORDS:,} sensor readings", "init sensors.jsonl"),
    (f"{RECORDS:,} uplinks", "init uplinks.jsonl"),
    (f"{RECORDS:,} webhooks", "init more-hooks.jsonl"),
    ("1 step", "explain small.yaml"),
    ("1,000 steps", "explain long.yaml"),
    ("1 step", "check small.yaml"),
    ("1,000 steps", "check long.yaml"),
    ("1 case", "test small.yaml"),
    ("1,000 cases", "test many.yaml"),
    ("1 record", "eval pressure*100 one.jsonl"),
    (f"{RECORDS:,} sensor readings", "eval pressure*100 sensors.jsonl"),
    ("a 7 MB array of numbers", "eval size(items) numbers.jsonl"),
]


def write_inputs(folder):
    def pipeline(steps):
        frame = {"name": "p", "input": {"topic": "in"}, "key": "drop", "headers": "drop"}
        return [{**frame, "steps": steps, "outputs": [{"topic": "out"}]}]

    def cases(count):
        case = {"name": "c", "input": {"value": {"a": 1}}, "outputs": [{"topic": "out", "value": {"a": 1}}]}
        return [{"cases": [case] * count}]

    remove = {"field_remover": {"remove": {"names": ["operator_name", "sender", "items.pin"]}}}
    add = {"field_replacer": {"field": "pressure", "expression": "pressure + 1"}}
    files = {
        "small.yaml": pipeline([remove]),
        "small.test.yaml": cases(1),
        "many.yaml": pipeline([remove]),
        "many.test.yaml": cases(1000),
        "long.yaml": pipeline([add] * 1000),
        "numbers.jsonl": [{"sender": "Operator 1", "items": [n / 10 for n in range(900_000)]}],
        "objects.jsonl": [{"items": [{"n": n, "pin": f"p{n}"} for n in range(240_000)]}],
        "names.jsonl": [{"sender": "Operator 1", "items": {f"k{n}": n for n in range(430_000)}}],
    }
    for name, [content] in files.items():
        (folder / name).write_text(json.dumps(content, separators=(",", ":")))
    for name, workload, count in (
        ("one", "sensors", 1),
        ("sensors", "sensors", RECORDS),
        ("hooks", "hooks", 1000),
        ("more-hooks", "hooks", RECORDS),
        ("uplinks", "uplinks", RECORDS),
    ):
        (folder / f"{name}.jsonl").write_bytes(b"\n".join(WORKLOADS[workload].values(count)))


def measure(arguments, folder):
    """CPU seconds, and the peak of memory in MiB."""
    process = subprocess.Popen(
        [TAILRACE, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"tailrace {' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak of memory starts at its parent's size.
        writer = multiprocessing.Process(target=write_inputs, args=[Path(folder)])
        writer.start()
        writer.join()
        for title, command in RUNS:
            arguments = command.split()
            if arguments[0] in (sys.argv[1:] or arguments):
                seconds, memory = measure(arguments, folder)
                print(f"{arguments[0]:8} {title:32} {seconds:6.2f} s {memory:5.0f} MiB", flush=True)
