"""Starts the command."""

import gc
import os
import signal
import sys

# Python's own status for an uncaught error is 1, which CI would read as a requirement that is not met.
_INTERNAL_ERROR = 70


def launch() -> None:
    # An import that is interrupted fails in odd ways, so Ctrl-C waits until the command is ready.
    on_interrupt, interrupts = signal.getsignal(signal.SIGINT), list[int]()
    if callable(on_interrupt):
        signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    # Nothing here multiplies matrices or uses pydantic's plug-ins, and both are slow to set up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Importing and planning make many objects and next to no garbage.
    gc.set_threshold(1_000_000)
    try:
        from npuperf.cli import build_app, run_app

        app = build_app()
        signal.signal(signal.SIGINT, on_interrupt)
        if interrupts:
            raise KeyboardInterrupt
        run_app(app)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(_INTERNAL_ERROR)
    finally:
        # Python still collects all garbage as it takes the modules apart. This spares one search before that.
        gc.disable()


if __name__ == "__main__":
    launch()
