"""JupyterLab in a job, served to its owner under a host name of its own."""
