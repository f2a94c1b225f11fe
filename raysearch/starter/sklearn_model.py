"""The smallest trainable: a function from params to metrics. Put your own model here."""

from collections.abc import Iterator
from typing import Any

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

# At the top of the module, so that each worker loads the data once.
images, digits = load_digits(return_X_y=True)
x_train, x_val, y_train, y_val = train_test_split(images / 16, digits, test_size=0.3, random_state=0)


def train(params: dict[str, Any]) -> Iterator[dict[str, float]]:
    """Yield after each epoch, and weak trials are stopped early. Or just return one dict at the end."""
    # Python's, NumPy's and PyTorch's global generators are already seeded for this trial.
    model = MLPClassifier(
        hidden_layer_sizes=[params["hidden_size"]],
        learning_rate_init=params["learning_rate"],
        alpha=params["weight_decay"],
    )
    for _ in range(params["epochs"]):
        model.partial_fit(x_train, y_train, classes=range(10))
        yield {"val/accuracy": model.score(x_val, y_val), "train/loss": model.loss_}
