"""Fits a linear model with DistributedDataParallel. A rank dies half way, and the rest finish.

Run it with `cclrun -n 3 --keep-going python shrink.py`. It needs a PyTorch that has shrink_group.
"""

import os
import signal

import ccl_torch
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

TRUE_WEIGHTS = torch.tensor([[2.0], [-3.0], [0.5]])
STEPS = 100


def train(layer: torch.nn.Module, step: torch.Tensor, dies: bool) -> None:
    # A collective may succeed on some ranks and fail on others, so all go on from rank 0's state.
    # DistributedDataParallel does that for the weights.
    dist.broadcast(step, 0)
    model = DistributedDataParallel(layer)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    while step < STEPS:
        if dies and step == STEPS // 2:
            os.kill(os.getpid(), signal.SIGKILL)
        samples = torch.randn(16, 3)
        loss = torch.nn.functional.mse_loss(model(samples), samples @ TRUE_WEIGHTS)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        step += 1


def main() -> None:
    dist.init_process_group("ccl")
    first_rank = dist.get_rank()
    torch.manual_seed(first_rank)

    layer = torch.nn.Linear(3, 1, bias=False)
    step = torch.tensor(0)
    while step < STEPS:
        try:
            train(layer, step, dies=first_rank == 1)
        except RuntimeError:
            # The exception keeps the old DistributedDataParallel alive until this block ends.
            # Unlike dist.shrink_group(), this need not be told who is gone.
            size = dist.get_world_size()
            if ccl_torch.shrink_group().size() == size:
                raise

    weights = " ".join(f"{weight:.2f}" for weight in layer.weight[0].tolist())
    print(f"rank {dist.get_rank()} of {dist.get_world_size()}: weights {weights}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
