"""Rank 1 hangs: first in a sleep, and once there is a file "hold", in C code that holds the GIL."""

import ctypes
import os
import signal
import time

import torch.distributed as dist


def sleep_in_python():
    while not os.path.exists("hold"):
        time.sleep(0.01)


def hold_the_gil():
    """Until a signal comes."""
    print("holding", flush=True)
    ctypes.PyDLL(None).pause()


signal.signal(signal.SIGUSR1, lambda *_: print("SIGUSR1", flush=True))
dist.init_process_group("ccl")
print("ready", flush=True)
if dist.get_rank() == 1:
    sleep_in_python()
    hold_the_gil()
dist.barrier()
dist.destroy_process_group()
