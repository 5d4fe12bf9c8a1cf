import time
from pathlib import Path


def eventually(check, timeout=30):
    """Call `check` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(0.03)
    return result


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{int(pid)}/status").read_text()
    except OSError:
        return True
