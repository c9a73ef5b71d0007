"""Five ranks lose one after another, each in another way. The last two print what they have."""

import os
import signal
import time
from datetime import timedelta
from pathlib import Path

import ccl_torch
import torch
import torch.distributed as dist
from torch.distributed.distributed_c10d import SHRINK_ABORT

FIRST_RANK = int(os.environ["RANK"])


def members(group=None):
    own = torch.tensor([FIRST_RANK])
    gathered = [torch.empty_like(own) for _ in range(dist.get_world_size(group))]
    dist.all_gather(gathered, own, group)
    return [int(each) for each in gathered]


def expect_failure(words):
    try:
        members()
    except dist.DistBackendError as error:
        assert words in str(error), error
    else:
        raise AssertionError("the collective has succeeded")


def shrink_a_subgroup():
    """Its ranks are not the global ones, and the one that is left out lives on."""
    group = dist.new_group([1, 2, 4])
    if FIRST_RANK in (1, 4):
        group = dist.shrink_group([1], group)
        assert dist.get_process_group_ranks(group) == members(group) == [1, 4]
        dist.destroy_process_group(group)
    dist.barrier()


def lose_rank_0_and_its_store():
    if FIRST_RANK == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    expect_failure("has ended")
    dist.shrink_group([0], shrink_flags=SHRINK_ABORT)
    assert members() == [1, 2, 3, 4]
    assert members(dist.new_group()) == [1, 2, 3, 4]
    dist.distributed_c10d._get_default_store().set("kept", "yes")


def exclude_a_rank_that_hangs():
    if FIRST_RANK == 2:
        while not Path("excluded").exists():
            time.sleep(0.01)
        os._exit(1)
    dist.group.WORLD.set_timeout(timedelta(seconds=0.2))
    expect_failure("waiting for rank 1")
    dist.shrink_group([1]).set_timeout(timedelta(minutes=5))
    assert members() == [1, 3, 4]
    Path("excluded").touch()


def find_the_dead():
    if FIRST_RANK == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    assert ccl_torch.shrink_group() is dist.group.WORLD
    assert dist.distributed_c10d._get_default_store().check(["kept"])


dist.init_process_group("ccl")
shrink_a_subgroup()
lose_rank_0_and_its_store()
exclude_a_rank_that_hangs()
find_the_dead()
print(
    dist.get_rank(), members(), dist.get_process_group_ranks(dist.group.WORLD), dist.get_backend()
)
dist.destroy_process_group()
