"""Starts a studio and drives it in Chromium. As a command, it takes the README's pictures.

python -m tools.studio
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent
SECRET = "correct-horse-battery-staple"


@contextmanager
def studio(*arguments):
    """Yields the address of a running studio."""
    command = [Path(sys.executable).with_name("tailrace"), "studio", *arguments]
    environment = os.environ | {"TAILRACE_HASH_SECRET": SECRET}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, "the studio did not start"
            yield address
        finally:
            process.terminate()
    assert process.returncode == 0


@contextmanager
def chromium():
    """Yields the system's Chromium, or else the one of `playwright install chromium`."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def main():
    files = [ROOT / "pipelines" / name for name in ("sensor-anonymization.yaml", "sensors.jsonl")]
    with studio(*files) as address, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 690}, device_scale_factor=1.5)
        page.goto(f"{address}#view=fields&output=0&field=site.lat")
        page.get_by_text("Sample values").wait_for()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=ROOT / "docs" / f"studio-{scheme}.png")


if __name__ == "__main__":
    main()
