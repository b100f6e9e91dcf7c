"""Starts the command. Most of a small estimate is start-up, so this trims it before anything heavy is imported."""

import gc
import os


def launch() -> None:
    # Nothing here multiplies matrices or uses pydantic's plug-ins, and both are slow to set up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Importing makes many objects and no garbage.
    gc.set_threshold(200_000)
    from npuperf.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    launch()
