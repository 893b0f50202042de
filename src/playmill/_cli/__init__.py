"""The `playmill` command."""

import os


def main() -> None:
    # Each worker uses one thread, and starting OpenBLAS's own would only slow the import of NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from playmill._cli.commands import run

    run()
