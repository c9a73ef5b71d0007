"""Says which backend Hugging Face accelerate trains on. Given a name, it first makes that group."""

import sys

import torch
import torch.distributed as dist
from accelerate import Accelerator
from gloo_exit import exit_at_once

if sys.argv[1:]:
    dist.init_process_group(sys.argv[1])

accelerator = Accelerator(cpu=True)
layer = torch.nn.Linear(1, 1, bias=False)
model = accelerator.prepare(layer)
accelerator.backward(model(torch.tensor([1.0 + accelerator.process_index])).sum())
print(dist.get_backend(), accelerator.gather(layer.weight.grad[0]).tolist())
accelerator.end_training()
if not sys.argv[1:]:
    exit_at_once()
