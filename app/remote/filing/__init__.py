"""The worker's operations on a member's files. Like it, they use only Python 3.6's own library.

Each module is sent along with the worker, and adds its `OPERATIONS`. Paths are absolute, and bytes
that are not UTF-8 travel as lone surrogates. `app.remote.files` is the portal's end.
"""
