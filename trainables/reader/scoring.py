"""The winner on the test questions, beside always abstaining."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn

from raysearch.trainable import Scores
from trainables.reader.corpus import Questions
from trainables.reader.dataset import Dataset
from trainables.reader.metrics import score_all
from trainables.reader.reader import Reader, restore_model
from trainables.weights import WEIGHTS, unpack, unprefixed

PLOTTED_TOKENS = 70


def score_test(dataset: Dataset, params: Any, files: Mapping[str, bytes]) -> Scores:
    test, tensors = dataset.split("test"), unpack(files[WEIGHTS])
    reader = Reader(dataset.corpus, params, dataset.precision, unprefixed("counts", tensors))
    model = restore_model(reader, params, tensors)
    guesses = reader.find_spans(model, test).answers(float(tensors["threshold"]))
    answers, ids = test.table["answers"].to_pylist(), test.table["id"].to_pylist()
    artifacts = {"predictions.json": json.dumps(dict(zip(ids, guesses, strict=True)), indent=0).encode()}
    answerable = np.flatnonzero(test.targets[:, 0])
    if len(answerable):  # one that is long enough to be typical and short enough to read, right or wrong
        shown = answerable[np.abs(test.lengths[answerable] - PLOTTED_TOKENS).argmin()]
        artifacts["attention.png"] = _heat_maps(
            reader, model, test, shown, f"{answers[shown][0]!r}; the model: {guesses[shown]!r}"
        )
    skipped = int((dataset.split("train").lengths > params.longest_context + 1).sum())
    notes = ["The no-answer threshold was chosen on validation. Intervals allow for questions sharing an article."]
    notes += [f"Training skipped {skipped} questions whose passages are over params.longest_context."] * bool(skipped)
    ours, abstaining = (
        {n: v.tolist() for n, v in score_all(own, answers).items()} for own in (guesses, [""] * len(ids))
    )
    return Scores(ours, test.table["article"].to_pylist(), {"abstain": abstaining}, artifacts, notes, (0, 100))


@torch.no_grad()
def _heat_maps(reader: Reader, model: nn.Module, questions: Questions, row: int, answers: str) -> bytes:
    context, question = (reader.corpus.words(texts[row]) for texts in (questions.context, questions.question))
    context = context[: 2 * PLOTTED_TOKENS]
    layers = reader.read(model, reader.batch(questions, np.array([row]))).attention
    figure = Figure((2 + 0.15 * len(context), 1.5 + len(layers) * (0.5 + 0.16 * len(question))), layout="constrained")
    figure.suptitle(f"Answer: {answers}", parse_math=False)
    for number, (axes, layer) in enumerate(
        zip(figure.subplots(len(layers), squeeze=False, sharex=True)[:, 0], layers, strict=True), 1
    ):
        image = axes.imshow(
            layer[0, 1 : len(context) + 1, : len(question)].T.float().numpy(force=True), aspect="auto", cmap="Blues"
        )
        axes.set_xticks(range(len(context)), context, rotation=90, fontsize=8, parse_math=False)
        axes.set_yticks(range(len(question)), question, fontsize=8, parse_math=False)
        figure.colorbar(image, label=f"similarity, layer {number}", pad=0.01)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
