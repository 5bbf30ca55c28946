import pytest

from tests.cli.conftest import tailrace

pytest.register_assert_rewrite("tests.examples.trial")

__all__ = ["tailrace"]
