"""The manual stays true: its pipelines load, its links lead somewhere, and its reference is fresh."""

import re
import textwrap

import pytest

from tests.cookbook.recipes import recipes
from tests.examples.catalog import INCLUDED
from tests.offline import ROOT, load, load_exactly
from tools.reference import generated

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
FILES = {
    file.name: file.read_bytes()
    for file in (ROOT / "pipelines").iterdir()
    if file.suffix in (".csv", ".avsc")
} | {name: text.encode() for recipe in recipes() for name, text in recipe.files.items()}
FILES |= {name: text.encode() for name, text in INCLUDED.items()}
# A block of YAML is a pipeline, some of its steps or some of its keys, unless a comment names another file.
BLOCKS = [
    pytest.param(textwrap.dedent(block), id=f"{page.name}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
    if not re.match(r"\s*# (values|policy|\S+\.test)\.yaml", block)
]


@pytest.mark.parametrize("block", BLOCKS)
def test_a_pipeline_in_the_docs_is_sound(block):
    if re.search("^name:", block, re.MULTILINE):
        assert load_exactly(block.encode(), files=FILES).outputs
    else:
        assert load("steps:\n" * bool(re.match(r"(#.*\n)?- ", block)) + block, files=FILES).outputs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", text):
        headings = re.findall("^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_generated_files_are_fresh():
    assert [file.name for file, text in generated().items() if file.read_text() != text] == [], (
        "Run `make docs`"
    )
