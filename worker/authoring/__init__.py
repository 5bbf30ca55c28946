"""The tools for trying a pipeline before it runs: init, preview, test, explain, eval and the audit."""
