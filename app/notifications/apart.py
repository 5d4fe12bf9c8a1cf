"""Calling a function in a short-lived process, whose memory is given back when it ends."""

import asyncio
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable

from app.errors import BatchdeckError, Unavailable

DEADLINE = 60.0


async def call[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    # Not multiprocessing, which would import the whole portal again. What libraries log is
    # dropped, since it quotes URLs that are secrets.
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        async with asyncio.timeout(DEADLINE):
            answer, _ = await process.communicate(pickle.dumps((function, args, kwargs)))
    except TimeoutError:
        raise Unavailable("There was no answer in time.") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise Unavailable(f"The sending process ended with status {process.returncode}.")
    outcome: T | BatchdeckError = pickle.loads(answer)
    if isinstance(outcome, BatchdeckError):
        raise outcome
    return outcome


def _answer() -> object:
    try:
        function, args, kwargs = pickle.load(sys.stdin.buffer)
        return function(*args, **kwargs)
    except BatchdeckError as error:
        return error
    except Exception as error:
        return Unavailable(f"Sending failed with {type(error).__name__}.")  # Its text may be a URL.


if __name__ == "__main__":
    pickle.dump(_answer(), sys.stdout.buffer)
