"""SSH, and the worker that acts for a member on the other side."""
