from tests.conftest import kafka, workers

__all__ = ["kafka", "workers"]
