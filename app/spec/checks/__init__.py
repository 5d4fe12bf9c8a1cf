"""Our own rules. They need nothing from the cluster, so they run with every preview."""
