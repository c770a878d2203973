"""Choosing the device and the precision, and seeding torch."""

import copy
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import torch
from torch import nn

from ...support.parameters import is_device
from ...support.warning import warn_the_caller

Module = TypeVar("Module", bound=nn.Module)
TorchComponent = nn.Module | torch.optim.Optimizer
_RANDOM_STATE_LOCK = threading.RLock()


def resolve_device(device: str | torch.device) -> str:
    """Return the name of the device, with "auto" replaced by "cuda" or "cpu"."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() and _has_kernels("cuda") else "cpu"
    return str(torch.device(device))


def is_usable(device: str) -> bool:
    """Return whether this machine has the device, and torch can run on it."""
    return is_device(device) and (torch.device(device).type != "cuda" or _has_kernels(device))


def _has_kernels(device: str) -> bool:
    """Return whether the installed torch was built for this CUDA GPU.

    Machine code ("sm") runs on later GPUs of its generation, and PTX ("compute") on all later ones.
    """
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not builds:  # builds for AMD's GPUs have other names
        return True
    capability = torch.cuda.get_device_capability(device)
    return any(
        (int(major), int(minor)) <= capability
        and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in builds
    )


def on_cpu(parts: dict[str, TorchComponent]) -> dict[str, TorchComponent]:
    """Return the modules and optimisers on the CPU, leaving the originals where they are.

    They are copied only if some tensor is elsewhere, and copying takes none of the device's memory.
    """
    tensors = []
    for part in parts.values():
        if isinstance(part, nn.Module):
            tensors += [*part.parameters(), *part.buffers()]
        else:
            tensors += [each for state in part.state.values() for each in state.values()]
    moved: dict[int, torch.Tensor] = {}
    for each in tensors:
        if isinstance(each, torch.Tensor) and not each.is_cpu:
            data, is_parameter = each.detach().cpu(), isinstance(each, nn.Parameter)
            moved[id(each)] = nn.Parameter(data, each.requires_grad) if is_parameter else data
    return copy.deepcopy(parts, moved) if moved else parts


def cpu_copy(module: Module) -> Module:
    """Return a copy of the module for inference on the CPU."""
    moved = cast(Module, on_cpu({"module": module})["module"])
    return (copy.deepcopy(module) if moved is module else moved).eval().requires_grad_(False)


def has_native_bfloat16(device: str) -> bool:
    """Return whether the hardware itself computes in bfloat16.

    torch also calls emulated bfloat16 supported, but that is slower than float32.
    """
    kind = torch.device(device).type
    if kind == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if kind != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    if not hasattr(torch.cpu, "get_capabilities"):  # an older torch
        return torch.cpu._is_avx512_bf16_supported()
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def has_room(device: str, n_bytes: int) -> bool:
    """Return whether `n_bytes` fit on the device, leaving half of a GPU's free memory to train."""
    return torch.device(device).type != "cuda" or n_bytes < torch.cuda.mem_get_info(device)[0] / 2


def resolve_precision(precision: str, device: str) -> str:
    """Return "bfloat16" if it is allowed and native to the device, and else "float32"."""
    if precision != "float32" and has_native_bfloat16(device):
        return "bfloat16"
    if precision == "bfloat16":
        warn_the_caller(
            f"precision='bfloat16' would be emulated on this {device}, and slow. Using float32."
        )
    return "float32"


def at_precision(precision: str, device: str) -> torch.autocast:
    """Return a context in which matrix products run at a resolved precision."""
    return torch.autocast(torch.device(device).type, torch.bfloat16, precision == "bfloat16")


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed torch for a block, then put its random state back.

    The global generator is the one to seed, because dropout in a user's encoder draws from it.
    The lock keeps fits in other threads from drawing meanwhile.
    """
    target = torch.device(device)
    is_cpu = target.type == "cpu"
    with (
        _RANDOM_STATE_LOCK,
        torch.random.fork_rng([] if is_cpu else [target], device_type=target.type),
    ):
        torch.default_generator.manual_seed(seed)
        if not is_cpu:
            state = torch.Generator(target).manual_seed(seed).get_state()
            torch.get_device_module(target).set_rng_state(state, target)
        yield
