"""From a pipeline file to one function over a batch. Knows no Kafka."""
