"""From the text of an expression to its tree, by the grammar of Spark SQL."""
