"""The "ccl" backend of torch.distributed.

PyTorch calls register() in every program that has this package on its path. So this module imports
nothing heavy, and neither the process group nor libccl is loaded before a group is made.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
import warnings
from typing import Any

__all__ = ["register", "shrink_group"]

_OLDEST, _FIRST_WITH_BACKEND = (2, 7), (2, 14)
_DEVICES = ("cpu", "cuda")
_TORCH_CCL_MODULES = ("oneccl_bindings_for_pytorch", "torch_ccl")
_STAND_IN_DIRECTORY = "torch-ccl-stand-in"


class _Plugins(dict[str, Any]):
    """PyTorch's table of added backends, whose keys() leaves ours out.

    PyTorch gives a group such as "cpu:gloo" its default backend only while keys() is empty.
    """

    def keys(self) -> Any:
        return {name: None for name, plugin in self.items() if plugin[0] is not _create}.keys()


def register() -> None:
    """Makes the backend known as "cclrun", and as "ccl" unless torch-ccl is installed.

    It may be called again, and never raises, since that would make `import torch` fail.
    """
    try:
        import torch.distributed as dist

        if not dist.is_available():
            return
        _add(dist.Backend, "cclrun")
        if not _torch_ccl_is_installed():
            _add(dist.Backend, "ccl")
        if os.environ.get("CCL_TORCH_BACKEND", "").strip().lower() == "ccl":
            _replace_gloo()
    except Exception as error:
        try:
            warnings.warn(f"this PyTorch cannot have the ccl backend: {error!r}", stacklevel=2)
        except Warning as warning:  # under `-W error`
            print(warning, file=sys.stderr)


def shrink_group(group: Any = None) -> Any:
    """As torch.distributed.shrink_group(), but it finds out itself which ranks are gone."""
    return importlib.import_module("ccl_torch.shrink").shrink_to_survivors(group)


def _torch_version() -> tuple[int, ...]:
    return tuple(map(int, sys.modules["torch"].__version__.split(".")[:2]))


@functools.cache
def _disclaim_absent_gpus() -> None:
    """ShardedTensor works on any other device than the CPU that a backend has claimed."""
    torch = sys.modules["torch"]
    backends = torch.distributed.Backend
    for name, plugin in backends._plugins.items():
        if plugin[0] is _create and torch.cuda.device_count() == 0:
            backends.backend_capability[name.lower()] = ["cpu"]


def _create(options: Any, backend_options: Any, name: str = "ccl") -> Any:
    if _torch_version() < _OLDEST:
        raise RuntimeError(
            f"the ccl backend needs PyTorch 2.7 or later, and this is "
            f"{sys.modules['torch'].__version__}: upgrade it, or use Gloo"
        )
    _disclaim_absent_gpus()
    if _torch_version() >= _FIRST_WITH_BACKEND:
        return importlib.import_module("ccl_torch.backend").create(options, name)
    # These versions tell a backend nothing of the others in its group.
    backends = sys._getframe(1).f_locals["backend_config"].get_device_backend_map()
    return importlib.import_module("ccl_torch.group").create(options, backends)


@functools.cache
def _replace_gloo() -> None:
    substitute = importlib.import_module("ccl_torch.gloo_substitute")
    if _torch_version() >= _FIRST_WITH_BACKEND:
        substitute.replace_plugin(functools.partial(_create, name="gloo"))
    else:
        substitute.replace_groups()


def _add(backends: Any, name: str) -> None:
    if name.upper() in backends._plugins:
        return
    # Some versions make the newest backend the default one of its devices.
    defaults = getattr(backends, "default_device_backend_map", {})
    before = dict(defaults)
    backends.register_backend(name, _create, extended_api=True, devices=list(_DEVICES))
    defaults.clear()
    defaults.update(before)
    backends._plugins = _Plugins(backends._plugins.items())


def _torch_ccl_is_installed() -> bool:
    for module in _TORCH_CCL_MODULES:
        spec = importlib.util.find_spec(module)
        # A bare directory of that name is found too, but has no origin.
        if spec and spec.origin:
            return os.path.basename(os.path.dirname(spec.origin)) != _STAND_IN_DIRECTORY
    return False
