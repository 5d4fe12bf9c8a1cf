"""Reading what jobs leave on the cluster: scripts, the ends of logs, and samples of their GPUs."""
