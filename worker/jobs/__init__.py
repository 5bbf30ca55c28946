"""What the commands do on a cluster: run, purge, replay and the rest."""
