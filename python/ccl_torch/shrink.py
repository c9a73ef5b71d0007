"""shrink_group: corrects what PyTorch does around a backend's shrink().

PyTorch takes the ranks that were excluded for all that are gone, and for global ranks. It gives the
new group one device, and calls the backend Gloo's, to whose class DDP would cast it. And it keeps
the store, whose server may have died with rank 0.
"""

from __future__ import annotations

import contextlib
import functools
import socket
from datetime import timedelta
from typing import Any

import torch
from torch._C._distributed_c10d import PrefixStore, TCPStore
from torch.distributed import ProcessGroup, distributed_c10d

from . import native
from .calls import Calls

_c10d: Any = distributed_c10d
_ADDRESS_BYTES = 300
_CONNECT_TIMEOUT = timedelta(seconds=30)

_served: dict[tuple[str, int], TCPStore] = {}  # by host and port


def _calls_of(backend: object) -> Calls | None:
    calls = getattr(backend, "calls", backend)
    return calls if isinstance(calls, Calls) else None


def _innermost(store: Any) -> Any:
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return store


def _serve_store(old: TCPStore, calls: Calls) -> TCPStore:
    """At the old port if that is free, since a firewall may have only that open."""
    if (old.host, old.port) in _served:
        return _served[old.host, old.port]
    host = socket.gethostname()
    serve = functools.partial(
        TCPStore, is_master=True, wait_for_workers=False, timeout=calls.timeout
    )
    try:
        store = serve(host, old.port)
    except RuntimeError:
        store = serve(host, 0)
    _served[store.host, store.port] = store
    return store


def _replace_store(group: ProcessGroup, calls: Calls) -> None:
    """The new rank 0 serves one. A further death may cut this short, so each shrink repeats it."""
    name, store = _c10d._world.pg_map[group]
    old = _innermost(store)
    if not isinstance(old, TCPStore):
        return
    new = _serve_store(old, calls) if calls._rank == 0 else None
    own = f"{new.host}:{new.port}".encode() if new else b""
    with contextlib.suppress(RuntimeError):
        address = calls.broadcast_bytes(own.ljust(_ADDRESS_BYTES)).decode()
        host, _, port = address.strip().rpartition(":")
        new = new or TCPStore(host, int(port), timeout=_CONNECT_TIMEOUT)
        new.set_timeout(calls.timeout)
    if new:
        _c10d._world.pg_map[group] = (name, new)


def _wrap_finalize(finalize: Any) -> Any:
    def finalize_ours(info: Any, excluded: set[int], backend: Any) -> Any:
        calls = _calls_of(backend)
        if not calls:
            return finalize(info, excluded, backend)
        old = info["process_group"]
        ranks = _c10d.get_process_group_ranks(old)
        if info["is_default_group"] and calls.has_lost_rank_0:
            _replace_store(old, calls)
        group = finalize(info, set(ranks) - {ranks[each] for each in calls.old_ranks}, backend)
        if info["is_default_group"]:
            _c10d._world.pg_group_ranks[group] = {rank: rank for rank in range(group.size())}
        return group

    return finalize_ours


def _make_group(backend: Any, metadata: Any) -> Any:
    store = PrefixStore(f"{metadata['new_group_name']}/", metadata["store"])
    if isinstance(backend, ProcessGroup):
        vars(backend)["_store"] = store
        return backend
    group = _c10d.ProcessGroup(store, backend.rank(), backend.size())
    kind = group.BackendType.CUSTOM
    for device in ("cpu", "cuda"):
        group._register_backend(torch.device(device), kind, backend)
    group._set_default_backend(kind)
    return group


def _wrap_create(create: Any) -> Any:
    def create_ours(backend: Any, ranks: list[int], metadata: Any, is_default: bool) -> Any:
        if not _calls_of(backend):
            return create(backend, ranks, metadata, is_default)
        group = _make_group(backend, metadata)
        group._set_group_name(metadata["new_group_name"])
        group._set_group_desc(f"{metadata['original_group_name']}:shrunk")
        if metadata["bound_device_id"] is not None:
            group.bound_device_id = metadata["bound_device_id"]
        return group

    return create_ours


@functools.cache
def install() -> None:
    _c10d._finalize_shrunk_group = _wrap_finalize(_c10d._finalize_shrunk_group)
    _c10d._create_shrunk_process_group = _wrap_create(_c10d._create_shrunk_process_group)


def shrink_to_survivors(group: ProcessGroup | None) -> ProcessGroup:
    if not hasattr(_c10d, "shrink_group"):
        raise native.error(f"this PyTorch, {torch.__version__}, has no shrink_group: upgrade it")
    info = _c10d._prepare_shrink_target_group(group)
    backend = _c10d._validate_shrink_backend_requirements(info)
    if not type(backend).__module__.startswith(f"{__package__}."):
        raise native.error("only a group of this backend can find its survivors")
    survivors = backend.shrink([], _c10d.SHRINK_ABORT, None)
    shrunk: ProcessGroup = _c10d._finalize_shrunk_group(info, set(), survivors)
    return shrunk
