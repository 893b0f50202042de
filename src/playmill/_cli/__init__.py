"""The `playmill` command."""

import gc
import os


def main() -> None:
    # Each worker uses one thread, and starting OpenBLAS's own would only slow the import of NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and looking for some is a good part of a short run's start and end.
    gc.set_threshold(100_000)
    from playmill._cli.commands import run

    try:
        run()
    finally:
        gc.freeze()
