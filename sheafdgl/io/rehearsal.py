"""Trying native code in a child process first, where its crash does no harm."""

import faulthandler
import os
import sys
import warnings
from collections.abc import Callable

import psutil


def rehearse(function: Callable[[], object], memory: int) -> None:
    """Raise `ChildProcessError` unless it returns, within `memory` more bytes.

    Only Linux both forks safely and enforces such a limit, so elsewhere nothing is tried.
    """
    if sys.platform != "linux":
        return
    import resource

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about threads
        child = os.fork()
    if not child:
        try:
            faulthandler.disable()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            wanted = psutil.Process().memory_info().vms + memory
            _, most = resource.getrlimit(resource.RLIMIT_AS)
            if most == resource.RLIM_INFINITY or wanted < most:
                resource.setrlimit(resource.RLIMIT_AS, (wanted, most))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            function()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1]:
        raise ChildProcessError
