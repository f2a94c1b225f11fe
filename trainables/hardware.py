"""Where tensors live, and in which precision."""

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


def batch_tokens(device: torch.device) -> int:
    """How many tokens a frozen transformer takes at once: enough to fill a GPU, or to stay in a CPU's cache."""
    return 16384 if device.type == "cuda" else 512
