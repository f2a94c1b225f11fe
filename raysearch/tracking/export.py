"""Writes the winner in MLflow's pyfunc layout, with a signature and no pickle."""

import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_origin

from raysearch.loading import Code
from raysearch.storage import write_folder
from raysearch.winner import Winner

TYPES = {str: "string", float: "double", int: "long", bool: "boolean"}


def save_model(winner: Winner, code: Code, versions: Mapping[str, str], folder: Path) -> None:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature

    top_level = {Path(name).parts[0] for name in code.files}
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        write_folder(Path(scratch, "winner"), winner.bundle())
        write_folder(Path(scratch, "code"), {name: Path(code.folder or "", name).read_bytes() for name in code.files})
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=str(Path(__file__).with_name("model.py")),
            artifacts={"winner": str(Path(scratch, "winner"))},
            code_paths=[str(Path(scratch, "code", name)) for name in top_level] or None,
            signature=ModelSignature(_schema(winner.trainable.inputs), _schema(winner.trainable.outputs)),
            # Not raysearch itself, which is not on PyPI: that name could fetch a stranger's package.
            pip_requirements=[
                f"{name}=={version.partition('+')[0]}"
                for name, version in versions.items()
                if name not in ("python", "raysearch")
            ],
        )


def _schema(fields: Mapping[str, Any]) -> Any:
    from mlflow.types import ColSpec, DataType, Schema
    from mlflow.types.schema import Array

    def column(name: str, kind: Any) -> Any:
        optional = NoneType in get_args(kind)
        kind = get_args(kind)[0] if optional else kind
        is_list = get_origin(kind) is list
        plain = DataType[TYPES[get_args(kind)[0] if is_list else kind]]
        return ColSpec(Array(plain) if is_list else plain, name, required=not optional)

    return Schema([column(name, kind) for name, kind in fields.items()]) if fields else None
