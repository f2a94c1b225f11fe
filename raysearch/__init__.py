"""Hyperparameter search on Ray that resumes after any kill and ends in a tested winner."""

import importlib
from typing import TYPE_CHECKING, Any

from raysearch.errors import InputError, RaysearchError
from raysearch.quiet import be_quiet

if TYPE_CHECKING:
    from raysearch.api import load, report, tune
    from raysearch.result import Result
    from raysearch.trainable import Fields, Prepared, Scores, Trainable
    from raysearch.trial import Trial

__all__ = ["Fields", "InputError", "Prepared", "RaysearchError", "Result", "Scores", "Trainable", "Trial"]
__all__ += ["load", "report", "tune"]
_MODULES = {"load": "api", "report": "api", "tune": "api", "Result": "result", "Trial": "trial"}

be_quiet()


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `import raysearch` loads no heavy library."""
    if name not in __all__:
        raise AttributeError(f"module 'raysearch' has no attribute {name!r}")
    return getattr(importlib.import_module(f"raysearch.{_MODULES.get(name, 'trainable')}"), name)
