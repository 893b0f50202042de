"""Write what `torch.load` reads, without PyTorch: a zip of one pickle and each tensor's bytes.

The pickle is put together here, as `pickle` would import what it names.
"""

import io
import pickle
import pickletools
import zipfile
from typing import Any, NamedTuple

import numpy as np

_STORAGES = {"uint8": "ByteStorage", "int64": "LongStorage", "float32": "FloatStorage", "float64": "DoubleStorage"}


class Call(NamedTuple):
    """Stands for the result of a function, which the reader calls."""

    module: str
    name: str
    arguments: tuple[Any, ...] = ()


class _Storage(NamedTuple):
    values: np.ndarray


def torch_file(content: dict[str, Any]) -> bytes:
    """Arrays become tensors."""
    arrays: list[np.ndarray] = []
    program = pickle.PROTO + b"\x02" + _opcodes(content, arrays) + pickle.STOP
    members = {"data.pkl": program, "byteorder": b"little", "version": b"3\n"}
    members |= {f"data/{key}": own.astype(own.dtype.newbyteorder("<")).tobytes() for key, own in enumerate(arrays)}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            member = zipfile.ZipInfo(f"archive/{name}")  # its date stays 1980, for equal bytes
            member.create_system = 3
            archive.writestr(member, data)
    return file.getvalue()


def _opcodes(value: Any, arrays: list[np.ndarray]) -> bytes:
    def each(items: Any) -> bytes:
        return pickle.MARK + b"".join(_opcodes(item, arrays) for item in items)

    if isinstance(value, np.ndarray):
        strides = tuple(int(np.prod(value.shape[axis + 1 :])) for axis in range(value.ndim))
        arguments = _Storage(value), 0, value.shape, strides, False, Call("collections", "OrderedDict")
        return _opcodes(Call("torch._utils", "_rebuild_tensor_v2", arguments), arrays)
    if isinstance(value, _Storage):
        arrays.append(value.values)
        kind = _global("torch", _STORAGES[value.values.dtype.name])
        rest = (_opcodes(item, arrays) for item in (str(len(arrays) - 1), "cpu", value.values.size))
        return each(["storage"]) + kind + b"".join(rest) + pickle.TUPLE + pickle.BINPERSID
    if isinstance(value, Call):
        return _global(value.module, value.name) + _opcodes(value.arguments, arrays) + pickle.REDUCE
    if isinstance(value, dict):
        return pickle.EMPTY_DICT + each(item for pair in value.items() for item in pair) + pickle.SETITEMS
    if isinstance(value, tuple):
        return each(value) + pickle.TUPLE
    return pickletools.optimize(pickle.dumps(value, 2))[2:-1]  # a plain value, without its header and its stop


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()
