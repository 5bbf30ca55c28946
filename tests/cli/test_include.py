"""`include: FILE`, as a step."""

import json
from pathlib import Path

import pytest

from tests.offline import SECRET
from worker.config.settings import load_settings
from worker.jobs.purge.subjects import SubjectResults
from worker.planning.loader import load_pipeline
from worker.planning.planner import plan
from worker.planning.services import Services

STEPS = "key: drop\nheaders: drop\nsteps:\n  - include: shared/hide.yaml\n  - field_renamer: {id: person}"
HIDE = "- field_remover: {remove: {names: [ssn]}}\n- include: city.yaml\n"
CITY = "- lookup: {file: sites.csv, by: id, match: site, into: site, fields: [city]}\n"


def write(files):
    Path("shared").mkdir(exist_ok=True)
    for name, text in files.items():
        Path("shared", name).write_text(text)


@pytest.fixture
def file(tailrace, pipeline):
    write({"hide.yaml": HIDE, "city.yaml": CITY, "sites.csv": "id,city\n4,Lyon\n"})
    return pipeline(STEPS)


def test_included_steps_run_in_place_and_their_paths_start_at_their_own_file(tailrace, file):
    ended = tailrace("preview", file, "--json", stdin='{"id":1,"ssn":"x","site":"4"}')
    assert json.loads(ended.out)["value"] == {"person": 1, "site": {"city": "Lyon"}}


def test_an_output_includes_steps_and_must_state_its_key_below_them(tailrace, file):
    Path(file).write_text(
        "name: p\ninput: {topic: in}\noutputs: [{topic: o, steps: [include: shared/hide.yaml]}]"
    )
    assert "lies below a field_remover, but its key is not stated" in tailrace("check", file).err


@pytest.mark.parametrize(
    ("city", "expected"),
    [
        ("- filter: a > 1\n- include: hide.yaml", "shared/city.yaml:2: the includes go in a circle"),
        ("- include: ../p.yaml", "shared/city.yaml:1: the includes go in a circle"),
        ("\n- include: none.yaml", "shared/city.yaml:2: there is no file shared/none.yaml"),
        ("- filter: a > 1\n\n- field_remover: {remov: {}}", "shared/city.yaml:3: unknown key 'remov'"),
        ("- filter: a > 1\n- filter: ssn > 1", "shared/city.yaml:2: "),
        ("- filter: a > 1\n- {filter: 'b", "shared/city.yaml:2: this is not valid YAML"),
        ("- {include: x.yaml, filter: a}", "shared/city.yaml:1: 'include' cannot go with 'filter'"),
        ("- include: [a, b]", "shared/city.yaml:1: 'include' takes the path of one file"),
        ("filter: a > 1", "shared/hide.yaml:2: shared/city.yaml is not a list"),
        ("", "shared/hide.yaml:2: shared/city.yaml is not a list"),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_line(tailrace, file, city, expected):
    write({"city.yaml": city})
    ended = tailrace("check", file)
    assert ended.status == 2 and ended.err.startswith(expected)


def test_includes_that_multiply_are_refused(tailrace, file):
    write({f"{number}.yaml": f"- include: {number + 1}.yaml\n" * 2 for number in range(40)})
    write({"city.yaml": "- include: 0.yaml", "40.yaml": "[]"})
    assert "more than 200 includes" in tailrace("check", file).err


def test_check_takes_no_included_file_for_a_pipeline(tailrace, file):
    assert tailrace("check", file, "shared/hide.yaml", "shared/city.yaml")[:2] == (0, "p.yaml: ok\n")


def test_a_diff_sees_through_an_include(tailrace, file):
    Path("old.yaml").write_text(Path(file).read_text().replace("hide.yaml", "old.yaml"))
    write({"old.yaml": HIDE.replace("[ssn]", "[ssn, email]")})
    ended = tailrace("explain", file, "--diff", "old.yaml")
    assert ended.status == 1 and "email" in ended.out


def test_the_digest_of_a_receipt_covers_included_files(file):
    def digest():
        planned = plan(load_pipeline(Path(file)), Services(SECRET))
        return SubjectResults(load_settings(), planned).digests()[0]

    before = digest()
    assert digest() == before
    write({"city.yaml": CITY.replace("into: site", "into: place")})
    assert digest() != before
