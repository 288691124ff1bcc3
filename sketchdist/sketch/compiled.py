"""Functions that Numba compiles. It is imported only when one is needed.

Inside them, assigning to a slice costs seconds of compiling, and each of NumPy's functions a tenth of one. So they
loop, and their callers make the arrays where they can.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

PLAIN_ROWS = 5000
"""Python gets through this many points in less time than Numba takes to load, let alone to compile."""

_unknown: list[tuple[Callable[..., Any], Callable[..., Any]]] = []  # to Numba: what kernels call, and its source
_lock = threading.Lock()


def helper(function: F) -> F:
    """For kernels to call. Anywhere else it is plain Python."""
    _unknown.append((function, function))
    return function


def kernel(function: F) -> F:
    """Compiled on its first call, for which it may call helpers and other kernels."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return _compiled(function)(*arguments)

    _unknown.append((call, function))
    return cast(F, call)


def patient_kernel(function: F) -> F:
    """Plain Python until its calls add up to `PLAIN_ROWS`, each counted by its longest array. It is a kernel then.

    Both must give the same bits, so it has to work in float64: they differ in how they widen other types.
    """
    left = PLAIN_ROWS

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal left
        if left >= 0:
            left -= max(len(array) for array in arguments if isinstance(array, np.ndarray))
        return (function if left >= 0 else _compiled(function))(*arguments)

    return cast(F, call)


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from numba import njit

    with _lock:
        while _unknown:
            _introduce(*_unknown.pop())
    try:
        return njit(function, cache=True, nogil=True)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written, as in some containers
        return njit(function, nogil=True)


def _introduce(name: Callable[..., Any], source: Callable[..., Any]) -> None:
    from numba.extending import overload

    overload(name, strict=False)(lambda *arguments: source)
