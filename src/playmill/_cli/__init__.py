"""The `playmill` command."""

import gc
import os
import sys

from playmill._cli.failures import describe, describe_failures_in_threads


def main() -> None:
    # Each worker uses one thread, and starting OpenBLAS's own would only slow the import of NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and looking for some is a good part of a short run's start and end.
    gc.set_threshold(100_000)
    traceback_wanted = bool(os.environ.get("PLAYMILL_TRACEBACK"))
    if not traceback_wanted:
        describe_failures_in_threads()
    try:
        from playmill._cli.commands import app

        app(prog_name="playmill")
    except Exception as error:
        if traceback_wanted:
            raise
        _report(error)
        sys.exit(2)
    finally:
        gc.freeze()


def _report(error: Exception) -> None:
    try:
        from playmill._cli.terminal import say

        say(describe(error), "red", err=True)
    except (ImportError, MemoryError):  # too little memory even for that
        print(describe(error), file=sys.stderr)
