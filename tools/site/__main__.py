"""Builds the manual into `.site/html` with Zensical, and fails on a broken link or anchor.

The pages link to files outside `docs/` by relative paths, as the repository's own view needs. A site can
show only what lies in its folder, so each such file becomes a page here, and the links are pointed at it.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
# Zensical empties the `.cache` beside its configuration, and the one at the root holds the tests' servers.
BUILD = ROOT / ".site"
PAGES = BUILD / "pages"
# Code is matched too, so that brackets inside it are not taken for a link.
CODE_OR_LINK = re.compile(r"(?s:```.*?```)|``.*?``|`[^`\n]*`|\]\((?!\w+:)(?P<target>[^)#]+)")
ESCAPED_BARS = re.compile(r"`(\\\|)+`")
UNSEARCHED = "---\nsearch: {exclude: true}\nhide: [toc]\n---\n"


def place(file: Path) -> Path:
    """Where a file or folder of the repository lies among the site's pages."""
    if file.is_relative_to(DOCS):
        return PAGES / file.relative_to(DOCS)
    name = file.relative_to(ROOT)
    return PAGES / "repository" / (name if file.suffix == ".md" else f"{name}.md")


def markdown(file: Path) -> str:
    """A page as it is, a source file as a block of code, or a folder as a list of its files."""
    if file.suffix == ".md":
        # The repository's view needs a backslash before the operator | in a table. The site would show it.
        return ESCAPED_BARS.sub(lambda code: code[0].replace("\\|", "|"), file.read_text("utf-8"))
    if file.is_dir():
        names = subprocess.check_output(["git", "ls-files"], cwd=file, text=True).splitlines()
        body = "\n".join(f"- [`{name}`]({file.name}/{name})" for name in names)
    else:
        body = f"``````{file.suffix[1:]}\n{file.read_text('utf-8').rstrip()}\n``````"
    return f"{UNSEARCHED}# `{file.relative_to(ROOT)}`\n\n{body}\n"


def add_page(file: Path, added: set[Path]) -> None:
    """Writes the page of a file, and the pages of all that it links to."""
    if file in added or (file.is_relative_to(DOCS) and file.suffix != ".md"):
        return
    added.add(file)
    page = place(file)

    def relink(match: re.Match[str]) -> str:
        if not match["target"]:
            return match[0]
        target = (file.parent / match["target"]).resolve()
        if not target.exists():
            sys.exit(f"{file.relative_to(ROOT)} links to {match['target']}, which does not exist")
        add_page(target, added)
        return f"]({os.path.relpath(place(target), page.parent)}"

    text = markdown(file)
    is_source = file.is_file() and file.suffix != ".md"
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(text if is_source else CODE_OR_LINK.sub(relink, text), "utf-8")


def build() -> int:
    shutil.rmtree(PAGES, ignore_errors=True)
    shutil.copytree(DOCS, PAGES)
    shutil.copy(Path(__file__).with_name("zensical.toml"), BUILD)
    added: set[Path] = set()
    for file in DOCS.rglob("*.md"):
        add_page(file, added)
    return subprocess.call([sys.executable, "-m", "zensical", "build", "--strict", "--clean"], cwd=BUILD)


if __name__ == "__main__":
    sys.exit(build())
