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

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return pd.DataFrame(self.winner.predict(model_input))


set_model(WinnerModel())
