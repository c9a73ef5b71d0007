"""The one functional collective that cannot reach a process group written in Python.

Compiled graphs call all_gather_into_tensor_out. Its kernel in C++ uses a method that PyTorch does
not forward to Python subclasses. This kernel does the same through Python, for any group.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor

_NAMESPACE = "_c10d_functional"
_OPERATOR = "all_gather_into_tensor_out"
_c10d: Any = torch._C._distributed_c10d


def _all_gather_out(tensor: Tensor, size: int, group: Any, *, out: Tensor) -> Tensor:
    if isinstance(group, str):
        group = _c10d._resolve_process_group(group)
    gather = getattr(group, "all_gather_single", None) or group._allgather_base
    _c10d._register_work(out, gather(out, tensor.contiguous()))
    return out


@functools.cache
def install() -> object:
    """The kernel lasts as long as the returned library, which the cache keeps."""
    name = f"{_NAMESPACE}::{_OPERATOR}"
    if not hasattr(getattr(torch.ops, _NAMESPACE), _OPERATOR):
        return None
    libraries: Any = torch.library
    library = libraries.Library(_NAMESPACE, "IMPL")
    for key in ("CPU", "CUDA"):
        if not torch._C._dispatch_has_kernel_for_dispatch_key(name, key):
            library.impl(_OPERATOR, _all_gather_out, key)
    return library
