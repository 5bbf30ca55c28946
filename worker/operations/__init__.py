"""What all steps are built from: operations, their effects, options, and the checks for missed fields."""
