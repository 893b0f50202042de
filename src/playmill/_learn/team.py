"""Where training runs: one device, or one in each of the processes that torchrun starts."""

import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TypeVar

import torch
from torch import distributed

from playmill._errors import PlaymillError

T = TypeVar("T")


def device_named(name: str | None) -> torch.device:
    """By default a GPU, if there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise PlaymillError(f"The device {name!r} cannot be used ({error}). Name cpu, cuda or cuda:N.") from None
    return device


@cache
def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Where it is emulated, it is several times as slow as float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if size() > 1 else 0


def size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@contextmanager
def gathered(device: torch.device) -> Iterator[None]:
    """The others wait here while the first prepares the data, which can take days."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if size() > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=30))
    try:
        yield
    finally:
        if size() > 1:
            distributed.destroy_process_group()


def from_first(value: T) -> T:
    values = [value]
    if size() > 1:
        distributed.broadcast_object_list(values)
    return values[0]


@contextmanager
def one_thread() -> Iterator[None]:
    most = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(most)


def best_threads() -> Generator[None, None, None]:
    """Advance it before each step. Now and then it times PyTorch's threads against one, and keeps the faster.

    On a machine that is busy with other work, they wait for each other for most of their time.
    """
    most = torch.get_num_threads()
    try:
        while True:
            seconds = {}
            for threads in {most, 1}:
                torch.set_num_threads(threads)
                yield
                began = time.monotonic()
                yield from [None] * 3
                seconds[threads] = time.monotonic() - began
            torch.set_num_threads(min(seconds, key=seconds.__getitem__))
            until = time.monotonic() + 20
            while time.monotonic() < until:
                yield
    finally:
        torch.set_num_threads(most)
