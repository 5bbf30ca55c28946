"""The pages that show a pipeline: `tailrace studio`, and the report of `explain --html`."""
