"""Following a remote file as it grows."""
