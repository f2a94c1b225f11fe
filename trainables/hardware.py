"""Where tensors live, and in which precision."""

import ctypes
import os
import platform

import torch

DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def resolve_precision(wanted: str = "auto") -> str:
    """`auto` is bf16 only where the hardware computes it: emulated, it is slower than fp32."""
    if wanted != "auto":
        return wanted
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bf16" if native else "fp32"


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Without waiting for a GPU to finish what it is doing."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def batch_tokens(device: torch.device) -> int:
    """How many tokens a frozen transformer takes at once: enough to fill a GPU, or to stay in a CPU's cache."""
    return 16384 if device.type == "cuda" else 512


def keep_buffers_and_kernels() -> None:
    """For long training on a CPU, which otherwise spends half its time rebuilding what it has just had."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in ((trim_threshold, 1 << 30), (top_pad, 1 << 26), (mmap_threshold, 1 << 25)):
            ctypes.CDLL(None).mallopt(option, size)
