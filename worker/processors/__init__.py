"""The steps, one file each. A step's options or compiled half may lie beside it, under its name."""
