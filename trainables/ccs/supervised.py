"""The baseline that has labels: logistic regression on the vectors that the probes see."""

from collections.abc import Sequence

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from trainables.ccs.activations import Activations
from trainables.ccs.answering import correct

PAPERS_PENALTY = (1.0,)  # as scikit-learn's alpha
PENALTIES = (1e4, 1e3, 1e2, 10.0)


def supervised_scores(activations: Activations, layer: int, split: str, penalties: Sequence[float]) -> Tensor | None:
    """The penalty is chosen on validation. None if the training questions have no labels."""

    def statements(of: str) -> Tensor:
        """[positions, rows, width]; in multiple-fold CCS, a claim less its denial."""
        vectors = activations.vectors(of, layer).float()
        return vectors[0] if activations.layout(of).signs == 1 else vectors[:, 0] - vectors[:, 1]

    def scores(of: str, weights: Tensor) -> Tensor:
        return activations.layout(of).by_option(statements(of) @ weights)

    layout, labels = activations.layout("train"), activations.labels("train")
    if not (labels >= 0).any():
        return None
    is_true = layout.shown_at.gather(0, labels.clamp_min(0)[None, :, None, None].expand(1, *layout.shown_at.shape[1:]))
    is_true = (torch.arange(layout.positions, device=labels.device)[:, None, None, None] == is_true).flatten(1)
    usable = (layout.present[:, :, :, 0] & (labels >= 0)[:, None, None, None]).flatten(0, 2).T
    inputs, targets = statements("train")[usable].cpu().numpy(), is_true[usable].cpu().numpy()
    model = LogisticRegression(max_iter=1000, warm_start=True)
    candidates = [
        torch.tensor(model.set_params(alpha=penalty).fit(inputs, targets).coef_[0]).float().to(labels.device)
        for penalty in penalties
    ]
    best = max(
        candidates, key=lambda w: float(correct(scores("validation", w), activations.labels("validation")).nansum())
    )
    return scores(split, best)
