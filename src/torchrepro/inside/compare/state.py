"""The switches of torch that a call's result can depend on. program.py sets them again."""

from __future__ import annotations

from typing import Any

import torch


def autocast_types() -> dict[str, str]:
    """The dtype that each kind of device is casting to now."""
    if hasattr(torch, "get_autocast_dtype"):
        devices = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
        return {device: str(torch.get_autocast_dtype(device)) for device in devices}
    types = {"cpu": torch.get_autocast_cpu_dtype()} if torch.is_autocast_cpu_enabled() else {}
    types.update({"cuda": torch.get_autocast_gpu_dtype()} if torch.is_autocast_enabled() else {})
    return {device: str(dtype) for device, dtype in types.items()}


def state_of_torch() -> dict[str, Any]:
    cuda = torch.backends.cuda
    attention = (cuda.flash_sdp_enabled, cuda.mem_efficient_sdp_enabled, cuda.math_sdp_enabled)
    return {
        "autocast": autocast_types(),
        "grad": torch.is_grad_enabled(),
        "threads": torch.get_num_threads(),
        "dtype": str(torch.get_default_dtype()),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "mkldnn": torch._C._get_mkldnn_enabled(),
        "precision": _matmul_precision(),
        **{is_on.__name__: is_on() for is_on in attention},
    }


def _matmul_precision() -> str:
    try:
        return str(torch.get_float32_matmul_precision())
    except RuntimeError:  # the job has set it for one backend alone
        return "highest"
