"""The environment in which Level Zero's loader takes the test driver in tests/level_zero.

Card N is named "Test GPU N", is at PCI address 0000:eN:00.0, and has 16 GiB for each tile. The
driver's version is 1.3.12345. It obeys ZE_AFFINITY_MASK, ZE_FLAT_DEVICE_HIERARCHY and
ZE_ENABLE_PCI_ID_DEVICE_ORDER. One allocation, pinned or not, has at most 4 GiB less 8 KiB.
"""

import os
import shlex

import pytest

DRIVER = os.environ.get("CCLTEST_ZE_DRIVER", "")
LIBDIR = os.environ.get("CCLTEST_ZE_LIBDIR", "")

# For a program that calls Level Zero itself.
FLAGS = (
    *shlex.split(os.environ.get("CCLTEST_ZE_CFLAGS", "")),
    f"-L{LIBDIR}",
    f"-Wl,-rpath,{LIBDIR}",
    "-lze_loader",
)


def require():
    if not DRIVER:
        pytest.skip("this ccl was built without Level Zero")


def environment(fault=None, *, devices="2,0", at=None, device=None, rank=None, after=None):
    """Variables for `env=`. Skips the test in a build without Level Zero.

    `devices` has each card's number of tiles, or "fpga" for a device that is no GPU; a "/" begins
    another driver. The last may be "integrated", which PCI order makes number 0 in the mask. The
    fault is one of these, and occurs at the step named unless `at` is given:

        no-driver    init       ZE_RESULT_ERROR_UNINITIALIZED
        permission   allocate   ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS
        allocation   allocate   ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        pinned       pinned     ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
        lost         copy       ZE_RESULT_ERROR_DEVICE_LOST, from then on; copies are taken and
                                never end, and zeEventQueryStatus does not say why
        lost-old-driver         the same, but zeDeviceGetStatus does not either
        crash        copy       SIGSEGV
        hang         copy       the call never returns
        stall        copy       the call returns, and the copy never ends

    It occurs only on card `device` and in the process whose RANK is `rank`, if they are given,
    and once `after` such steps have gone well. The steps init and pinned are on no card.
    """
    require()
    variables = {"ZE_ENABLE_ALT_DRIVERS": DRIVER, "CCLTEST_ZE_DEVICES": devices}
    if fault:
        options = {"at": at, "device": device, "rank": rank, "after": after}
        given = [f"{name}={value}" for name, value in options.items() if value is not None]
        variables["CCLTEST_ZE_FAULT"] = ",".join([fault, *given])
    return variables
