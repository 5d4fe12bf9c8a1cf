"""Jobs that depend on each other."""
