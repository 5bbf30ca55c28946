import os
from importlib.util import find_spec

import pytest


def require_model():
    """Skips the test where the model is not installed, except in CI."""
    if not (find_spec("en_core_web_md") or os.environ.get("CI")):
        pytest.skip("needs a model: python -m spacy download en_core_web_md")
