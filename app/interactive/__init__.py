"""Working on a cluster by hand: terminals, and JupyterLab."""
