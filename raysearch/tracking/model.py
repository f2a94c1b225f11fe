"""The winner as an MLflow model from code. MLflow copies this file into the model, and runs it to load."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from raysearch.winner import Winner


class WinnerModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.winner = Winner.read(Path(context.artifacts["winner"]))

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # MLflow takes hints for a schema
        return pd.DataFrame(self.winner.predict(model_input))


set_model(WinnerModel())
