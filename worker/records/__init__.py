"""What a record is: its values, their types, and the paths that name them."""
