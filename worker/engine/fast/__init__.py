"""The fast path: the plan, traced and compiled for each shape of record that is seen often."""
