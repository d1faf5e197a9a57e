"""How a command is stopped."""

import signal
import sys
import threading


def stop_tidily_on_signals() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is as tidy as Ctrl-C
    sys.unraisablehook = _repeat_a_lost_interrupt


def _repeat_a_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised inside a finaliser, and the run would go on."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGTERM]).start()  # at once, it would be lost here
    else:
        sys.__unraisablehook__(lost)
