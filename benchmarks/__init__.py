"""Times the portal against what people do without it, on the test cluster and in one run."""
