"""CCS-MC: probes that answer multiple-choice questions from a language model's activations, without labels."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "CCS":  # imported on demand, so that the numeric modules need none of the service's libraries
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import importlib

    return importlib.import_module("trainables.ccs.trainable").CCS
