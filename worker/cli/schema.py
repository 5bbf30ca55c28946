"""`tailrace schema`: prints the JSON Schema of pipeline files, for editors."""

import json

from worker.config.spec import Pipeline


def schema() -> None:
    """Print the JSON Schema of pipeline files, for editors.

    Example: tailrace schema > pipeline.schema.json
    """
    print(json.dumps(Pipeline.model_json_schema(), indent=1, ensure_ascii=False))
