"""Loads pickles and .npy data without running anything that they name.

The names that NumPy's pickles use resolve to the checked builders here. NumPy's own would let a file lay an object
array over raw bytes.
"""

import io
import math
import pickle
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.lib import format as npy

from sketchdist.formats.file import BadFile


def unpickle(data: bytes, name: str) -> Any:
    """Arrays, numbers, text and the plain containers of them."""
    stream = io.BytesIO(data)
    try:
        return _Unpickler(stream, encoding="latin1").load()  # latin1 keeps the bytes of Python 2's strings
    except _Forbidden as error:
        raise BadFile(f"{name} is a pickle that needs {error}. Only pickles of plain arrays are loaded.") from None
    except Exception as error:  # a damaged pickle can raise anything
        raise BadFile(
            f"{name} is cut short, or is not a pickle of arrays, by byte {stream.tell():,} ({error})."
        ) from None


def load_npy(data: bytes, name: str) -> np.ndarray:
    start = 10 if data[6:7] == b"\1" else 12  # the header's length comes before it, and is shorter in version 1
    start += int.from_bytes(data[8:start], "little")
    try:
        shape, fortran, dtype = _header(data[:start])
        if not dtype.hasobject:
            flat = np.frombuffer(data, dtype, math.prod(shape), start)
            return flat.reshape(shape, order="F" if fortran else "C")
    except Exception as error:  # and so can a damaged header
        raise BadFile(f"{name} is cut short at byte {len(data):,}, or is not a NumPy array ({error}).") from None
    array = unpickle(data[start:], name)
    if not isinstance(array, np.ndarray):
        raise BadFile(f"{name} is not a NumPy array.")
    return array


@lru_cache(256)
def _header(data: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Parsing one takes longer than the rest of a small file, and a folder's files share a few."""
    stream = io.BytesIO(data)
    return (npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0)(stream)


class _Forbidden(Exception):
    pass


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufOSU]\d{1,4}", code):
            raise _Forbidden(f"arrays of type {code!r}")
        self.dtype = np.dtype("O" if code[0] == "O" else code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        shape, kind, fortran, data = state[-4:]
        dtype = _dtype(kind)
        if len(data) != math.prod(shape) * (1 if dtype.hasobject else dtype.itemsize):
            raise ValueError("an array's size does not match its shape")
        checked: Any = (1, shape, dtype, bool(fortran), data)
        super().__setstate__(checked)


def _dtype(kind: object) -> np.dtype:
    if not isinstance(kind, _Dtype):
        raise ValueError("an array has no type")
    return kind.dtype


def _from_buffer(data: bytes | str, kind: _Dtype, shape: Any = (), order: Any = "C") -> np.ndarray:
    content = data.encode("latin1") if isinstance(data, str) else memoryview(data).tobytes()
    return np.frombuffer(content, _dtype(kind)).reshape(shape, order=order)


def _encode(text: str, encoding: str) -> bytes:
    if encoding not in ("latin1", "latin-1"):
        raise _Forbidden(f"the codec {encoding!r}")
    return text.encode("latin1")


_BUILDERS: dict[str, Callable[..., Any]] = {
    "numpy._reconstruct": lambda *_: _Array(0),
    "numpy.ndarray": lambda: None,  # only ever an argument of _reconstruct
    "numpy.dtype": _Dtype,
    "numpy._frombuffer": _from_buffer,
    "numpy.scalar": lambda kind, data: _from_buffer(data, kind).item(),
    "_codecs.encode": _encode,
    "__builtin__.bytes": lambda: b"",
    "builtins.bytes": lambda: b"",
    "collections.OrderedDict": lambda items=(): dict(items),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        builder = _BUILDERS.get(f"{module.partition('.')[0]}.{name}")
        if builder is None:
            raise _Forbidden(f"{module}.{name}")
        return partial(builder)  # a pickle can set attributes on what it is given, so give it a throwaway
