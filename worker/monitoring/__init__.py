"""The worker's Prometheus metrics, health probes and logs."""
