"""The winner on the test questions, beside chance, the model's own answer and a supervised probe."""

from collections.abc import Mapping

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from raysearch.trainable import Scores
from trainables.ccs.activations import Activations
from trainables.ccs.probe import answers, has_collapsed
from trainables.ccs.training import read_weights
from trainables.weights import WEIGHTS

INVERSE_PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1)


def score_test(activations: Activations, layer: int, files: Mapping[str, bytes]) -> Scores:
    layer, labels = activations.layer(layer), activations.labels("test")
    probe, _ = read_weights(files[WEIGHTS], activations.device)
    logits, zero_shot = probe.logits(activations.vectors("test", layer))[0], activations.tensor("test", "zero_shot").T

    def accuracy(scores: Tensor) -> dict[str, list[float]]:
        return {"accuracy": (answers(scores) == labels).float().tolist()}

    baselines, notes = {"chance": {"accuracy": [1 / len(logits)] * len(labels)}}, []
    if zero_shot.isnan().any():
        notes.append("There is no zero-shot baseline: this model has no vocabulary head to answer with.")
    else:
        baselines["zero_shot"] = accuracy(zero_shot)
    baselines["supervised"] = accuracy(_supervised(activations, layer))
    if has_collapsed(logits):
        notes.append("The winning probe has collapsed: it gives all options of a question the same probability.")
    if cut := sum(activations.column("test", "cut")):
        notes.append(f"{cut} of {len(labels)} test passages were shortened to fit data.max_tokens.")
    return Scores(accuracy(logits), activations.column("test_labels", "passage"), baselines, notes=notes, bounds=(0, 1))


def _supervised(activations: Activations, layer: int) -> Tensor:
    """Logistic regression on the same vectors with their labels, its penalty chosen on validation."""
    train, validation, test = (activations.vectors(split, layer).float() for split in ("train", "validation", "test"))
    is_true = torch.arange(len(train))[:, None] == activations.labels("train").cpu()
    model, labels, candidates = LogisticRegression(max_iter=1000, warm_start=True), activations.labels("validation"), []
    for inverse_penalty in INVERSE_PENALTIES:
        model.set_params(C=inverse_penalty).fit(train.flatten(0, 1).cpu().numpy(), is_true.flatten().numpy())
        candidates.append(torch.tensor(model.coef_[0]).to(train))
    return test @ max(candidates, key=lambda weights: int((answers(validation @ weights) == labels).sum()))
