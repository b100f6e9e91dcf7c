"""Starts the command. Most of a small estimate is start-up, so this trims it before anything heavy is imported."""

import atexit
import gc
import os
import signal
import sys

from npuperf.lazy_imports import import_lazily

# Python's own status for an uncaught error is 1, which CI would read as a requirement that is not met.
_INTERNAL_ERROR = 70


def _end_at_once(statuses: list[int]) -> None:
    """The last thing to run at exit. Python would go on to take every module apart, for a twentieth of the time."""
    for status in statuses:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status)


def launch() -> None:
    # Holds the status, once the command has ended in the usual way.
    statuses: list[int] = []
    atexit.register(_end_at_once, statuses)
    # Until the command starts there is nothing to tidy up, and an import that is interrupted fails in odd ways.
    on_interrupt = signal.getsignal(signal.SIGINT)
    if callable(on_interrupt):
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    # Nothing here multiplies matrices or uses pydantic's plug-ins, and both are slow to set up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Importing makes many objects and no garbage.
    gc.set_threshold(1_000_000)
    try:
        import_lazily()
        from npuperf.cli import build_app, run_app

        app = build_app()
        signal.signal(signal.SIGINT, on_interrupt)
        run_app(app)
    except SystemExit as ending:
        if isinstance(ending.code, int):
            statuses.append(ending.code)
        raise
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(_INTERNAL_ERROR)
    finally:
        gc.freeze()


# Python maps a new piece of stack for each call that crosses the end of one, and unmaps it on return. A loop that
# happens to stand there can take a tenth of the whole run. A frame this large brings one piece with room for all.
launch.__code__ = launch.__code__.replace(co_stacksize=2**14)

if __name__ == "__main__":
    launch()
