"""The end of a program that has used Gloo."""

import os
import sys


def exit_at_once():
    """Gloo's thread drops a call's tensors only after it has reported the call done. If Python is
    finalising by then, that thread's wait for the GIL aborts the process."""
    sys.stdout.flush()
    os._exit(0)
