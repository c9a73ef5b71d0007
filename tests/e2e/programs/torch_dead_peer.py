"""Rank 1 dies with calls pending on rank 0, which prints what each raises, and exits uncleanly."""

import os
import signal
import sys

import torch
import torch.distributed as dist

dist.init_process_group("ccl")
tensor = torch.ones(6, device=sys.argv[1])
other, last = dist.new_group(), dist.new_group()
for group in (other, None):
    dist.barrier(group)
if dist.get_rank() == 1:
    dist.recv(tensor, 0, last)
    os.kill(os.getpid(), signal.SIGKILL)

work = dist.all_reduce(tensor.clone(), async_op=True)
future = dist.all_reduce(tensor.clone(), async_op=True).get_future()
receipt = dist.irecv(tensor.clone(), 1)
dist.send(tensor, 1, last)
for call in (lambda: dist.all_reduce(tensor, group=other), future.wait, work.wait, receipt.wait):
    try:
        call()
    except RuntimeError as error:
        print(repr(str(error)))
