"""Written for torchrun: trains one weight towards the mean of the ranks, and prints it."""

import os
import sys

import torch
import torch.distributed as dist
from gloo_exit import exit_at_once

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
layer = torch.nn.Linear(1, 1, bias=False)
model = torch.nn.parallel.DistributedDataParallel(layer)

((model(torch.ones(1)) - rank) ** 2).sum().backward()
weight = (layer.weight - 0.5 * layer.weight.grad).item()
sys.stdout.write(f"{rank} of {size}, local {os.environ['LOCAL_RANK']}: {weight:.2f}\n")
dist.barrier()
dist.destroy_process_group()
exit_at_once()
