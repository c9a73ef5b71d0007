"""The options of a collective, in whichever form a caller of the group's methods gives them.

torch.distributed passes one of its classes of options. A direct caller may pass nothing, or the
root, the operation and the timeout one by one.
"""

from __future__ import annotations

from datetime import timedelta
from types import SimpleNamespace
from typing import Any

from torch.distributed import ReduceOp

# PyTorch's classes of options share no base.
Options = Any

NO_TIMEOUT = timedelta(0)


def read(arguments: tuple[Any, ...], keywords: dict[str, Any], *names: str) -> Options:
    """`names` are the parameters of the method's short form that come before the timeout."""
    whole = arguments[0] if arguments else keywords.get("opts")
    if hasattr(whole, "asyncOp"):
        return whole

    names = (*names, "timeout")
    if len(arguments) > len(names) or keywords.keys() - {"opts", *names[len(arguments) :]}:
        raise TypeError(f"ccl: after the tensors come either opts, or {', '.join(names)}")
    given = {**dict(zip(names, arguments)), **keywords}
    operation = given.get("op")
    if type(operation) is not ReduceOp:
        operation = ReduceOp(ReduceOp.SUM if operation is None else operation)
    return SimpleNamespace(
        rootRank=given.get("root") or 0,
        reduceOp=operation,
        timeout=given.get("timeout") or NO_TIMEOUT,
        asyncOp=True,
    )
