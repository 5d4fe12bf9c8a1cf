"""Reading, following and searching files on a cluster."""
