"""The winner on the test questions, beside chance, the model's own answer and a supervised probe."""

import io
from collections.abc import Mapping
from typing import Any

import torch
from matplotlib.figure import Figure

from raysearch.storage import Location
from raysearch.trainable import Scores
from raysearch.trial import Trial
from trainables.ccs.activations import Activations, layer_number
from trainables.ccs.answering import Answerer, correct, has_collapsed, separation
from trainables.ccs.supervised import PENALTIES, supervised_scores
from trainables.ccs.training import train
from trainables.weights import WEIGHTS, unpack

MOST_PLOTTED_LAYERS = 12
SURVEY = {"tries": 10, "hidden_size": 0, "batch_size": "full", "learning_rate": 0.01, "epochs": 32, "supervised": False}


def score_test(activations: Activations, params: Any, files: Mapping[str, bytes]) -> Scores:
    layer, labels, layout = (
        layer_number(params.layer, activations.depth),
        activations.labels("test"),
        activations.layout("test"),
    )
    answerer = Answerer.from_tensors(unpack(files[WEIGHTS], activations.device))
    scores, groups = (
        answerer.scores(activations.vectors("test", layer), layout),
        activations.column("test_questions", "group"),
    )
    notes = ["The winning probe has collapsed: it gives a question's options one probability."] * has_collapsed(scores)
    if cut := int(activations.tensor("test", "cut")[:, 0, 0, 0, 0].sum()):
        notes.append(f"{cut} of {len(labels)} test questions had their passage shortened to fit data.max_tokens.")
    artifacts = {"by-layer.png": _layer_plot(activations, params)}
    if not (labels >= 0).any():
        notes.append("The test questions have no labels, so there is no accuracy.")
        return Scores({"separation": separation(scores).tolist()}, groups, {}, artifacts, notes, (0, 1))

    baselines = {"chance": {"accuracy": torch.where(labels >= 0, 1 / layout.counts.double(), torch.nan).tolist()}}
    rivals = {
        "zero_shot": activations.zero_shot("test"),
        "supervised": supervised_scores(activations, layer, "test", PENALTIES),
    }
    baselines |= {name: {"accuracy": correct(own, labels).tolist()} for name, own in rivals.items() if own is not None}
    if rivals["zero_shot"] is None:
        notes.append("There is no zero-shot baseline: this model has no vocabulary head to answer with.")
    return Scores({"accuracy": correct(scores, labels).tolist()}, groups, baselines, artifacts, notes, (0, 1))


class _Unsaved(Trial):
    def save(self, name: str, content: bytes) -> None:
        """Only the scores are wanted."""


def _layer_plot(activations: Activations, params: Any) -> bytes:
    layers = range(activations.depth, 0, -((activations.depth - 1) // MOST_PLOTTED_LAYERS + 1))
    trials = [_Unsaved(params.model_copy(update={**SURVEY, "layer": layer}), 0, Location("")) for layer in layers]
    for trial in trials:
        train(activations, [trial])
    metric = "val/accuracy" if "val/accuracy" in trials[0].metrics else "val/separation"
    figure = Figure((6, 3), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.plot(layers, [trial.metrics[metric] for trial in trials], "o-", label="a quick linear probe")
    if metric == "val/accuracy" and (own := activations.zero_shot("validation")) is not None:
        axes.axhline(
            float(correct(own, activations.labels("validation")).nanmean()), color="grey", ls="--", label="zero-shot"
        )
    axes.axvline(layer_number(params.layer, activations.depth), color="tab:orange", lw=1, label="the winner's layer")
    axes.set(xlabel="layer", ylabel=metric, xticks=layers)
    figure.legend(frameon=False, loc="outside upper center", ncols=3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
