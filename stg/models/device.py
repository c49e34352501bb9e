"""Where a network runs, and what makes it fast there."""

import platform
from typing import Any

import psutil
import torch
from torch import Tensor, nn

from stg.data.errors import SetupError


def choose_device(name: str = "auto") -> torch.device:
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if name.partition(":")[0] not in ("auto", "cpu", best.type):
        raise SetupError(f"device is {name!r}, which this machine lacks. Use auto or cpu.")
    return best if name == "auto" else torch.device(name)


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    if name != "auto":
        return getattr(torch, name)
    fast = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if fast else torch.float32


def free_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


def quiet_transformers() -> None:
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()


class PackedLinear(nn.Module):
    """A linear layer on oneDNN, through the operators that torch.compile emits for it.

    Torch's default reorders the weights on every call and, on AMD, leaves AVX-512 unused.
    """

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach().to(dtype), 256)
        self.bias = None if linear.bias is None else linear.bias.detach().to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "").float()


def for_inference(model: Any, device: torch.device, rough: bool = False) -> Any:
    """`rough` multiplies in bfloat16 on a CPU that has it, for features that need no more."""
    model = model.to(device).eval().requires_grad_(False)
    on_x86 = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()
    if device.type == "cpu" and on_x86:
        dtype = torch.bfloat16 if rough and torch.cpu._is_avx512_bf16_supported() else torch.float32
        for parent in [module for module in model.modules() if any(module.children())]:
            for name, child in list(parent.named_children()):
                if type(child) is nn.Linear and child.weight.dtype == torch.float32:
                    setattr(parent, name, PackedLinear(child, dtype))
    return model
