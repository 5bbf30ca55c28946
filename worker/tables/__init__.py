"""The tables that lookups and erasure lists read, from files, topics and servers."""
