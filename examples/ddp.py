"""Fits a linear model with DistributedDataParallel, each rank on samples of its own.

Run it with `cclrun -n 2 python ddp.py`. Only the backend's name says that it uses ccl.
"""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

TRUE_WEIGHTS = torch.tensor([[2.0], [-3.0], [0.5]])


def main() -> None:
    dist.init_process_group("ccl")
    rank, size = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(rank)

    layer = torch.nn.Linear(3, 1, bias=False)
    model = DistributedDataParallel(layer)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(100):
        samples = torch.randn(16, 3)
        loss = torch.nn.functional.mse_loss(model(samples), samples @ TRUE_WEIGHTS)
        optimizer.zero_grad()
        loss.backward()  # averages the gradients over the ranks
        optimizer.step()

    weights = " ".join(f"{weight:.2f}" for weight in layer.weight[0].tolist())
    print(f"rank {rank} of {size}: weights {weights}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
