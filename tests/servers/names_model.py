"""The spaCy model that the tests of `redact_names` need."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

MODEL = "en_core_web_md"


def install_model():
    """Copies conda-forge's build into this environment, where pip has installed what it depends on."""
    if find_spec(MODEL):
        return
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder) / "model"
        options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            ["micromamba", "create", *options, "--prefix", prefix, f"spacy-model-{MODEL}=3.8"], check=True
        )
        [metadata] = prefix.rglob(f"{MODEL}-*.dist-info")
        for part in (metadata, metadata.with_name(MODEL)):
            shutil.copytree(part, Path(sysconfig.get_path("purelib")) / part.name, dirs_exist_ok=True)


def require_model():
    """Skips the test where the model is not installed, except in CI."""
    if not (find_spec(MODEL) or os.environ.get("CI")):
        pytest.skip(f"needs a model: python -m spacy download {MODEL}")
