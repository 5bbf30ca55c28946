"""What Java does and Python does otherwise. Spark inherits it, so expressions must too."""
