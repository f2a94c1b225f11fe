"""The Mnemonic Reader of Hu et al. (arXiv 1705.02798), as the report describes it.

Shapes: m context tokens, n question tokens, d = 2 * hidden. Similarities are stored as the transposes of the paper's
E and B, with the context word that attends in the rows.
"""

import torch
from torch import Tensor, nn

from trainables.reader.corpus import Batch
from trainables.reader.embedding import Embedding, Reading
from trainables.reader.recurrent import BiLSTM, Padding, SequenceDropout

BLOCKS = 3
Memory = tuple[Tensor, Tensor, Tensor]  # a block's E [m, n], B [m, m] and softmax(B)


class Fusion(nn.Module):
    """o = g * relu(W_r f) + (1 - g) * x, with g = sigmoid(W_g f) and f = [x; y; x * y; x - y]."""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.linear = nn.Linear(4 * d, 2 * d)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        of_x, of_y, of_product, of_difference = self.linear.weight.chunk(4, 1)
        weight = torch.cat([of_x + of_difference, of_y - of_difference, of_product], 1)  # x - y needs no columns
        features = torch.cat([x, y, x * y], -1)
        halves = zip(weight.chunk(2), self.linear.bias.chunk(2), strict=True)
        new, gate = (nn.functional.linear(features, *half) for half in halves)
        return torch.lerp(x, new.relu_(), gate.sigmoid_())


class Similarity(nn.Module):
    """f(a, b) = relu(W_a a) . relu(W_b b), plus gamma times the overlap of the past attentions."""

    def __init__(self, d: int, remembers: bool) -> None:
        super().__init__()
        self.rows, self.columns = nn.Linear(d, d // 2), nn.Linear(d, d // 2)
        self.gamma = nn.Parameter(torch.tensor(3.0)) if remembers else None

    def forward(self, a: Tensor, b: Tensor, bias: Tensor, past: tuple[Tensor, Tensor] | None) -> Tensor:
        similarity = torch.baddbmm(bias, self.rows(a).relu_(), self.columns(b).relu_().mT)
        if self.gamma is None or past is None:
            return similarity
        self_attention, past_similarity = past
        return torch.baddbmm(similarity, self_attention, self.gamma * past_similarity.softmax(1))


class AligningBlock(nn.Module):
    """Interactive alignment, self-alignment, and evidence collection."""

    def __init__(self, hidden: int, dropout: float, remembers: bool, evidence: int) -> None:
        super().__init__()
        d = 2 * hidden
        self.drop = SequenceDropout(dropout)
        self.to_question, self.to_self = Similarity(d, remembers), Similarity(d, remembers)
        self.fuse_question, self.fuse_self = Fusion(d), Fusion(d)
        self.collect = BiLSTM(evidence * d, hidden, dropout)

    def forward(
        self, u: Tensor, v: Tensor, biases: tuple[Tensor, Tensor], past: Memory | None
    ) -> tuple[Tensor, Memory]:
        u = self.drop(u)
        e = self.to_question(u, v, biases[0], past and (past[2], past[0]))
        h = self.fuse_question(u, (e.softmax(2) @ v).to(u.dtype))
        b = self.to_self(h, h, biases[1], past and (past[2], past[1]))
        b.diagonal(0, 1, 2).zero_()
        self_attention = b.softmax(2)
        return self.fuse_self(h, (self_attention @ h).to(u.dtype)), (e, b, self_attention)


class Pointer(nn.Module):
    """log P(i), where P(i) is proportional to exp(w . tanh(W [r_i; s; r_i * s; r_i - s]))."""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.linear, self.score = nn.Linear(4 * d, d // 2), nn.Linear(d // 2, 1, bias=False)

    def forward(self, r: Tensor, s: Tensor, bias: Tensor) -> Tensor:
        # s is the same at every token, so it goes into the weights and the product is a quarter of the size.
        of_r, of_s, of_product, of_difference = self.linear.weight.T.chunk(4)
        shift = nn.functional.linear(s, (of_s - of_difference).T, self.linear.bias)
        hidden = torch.baddbmm(shift, r, of_r + of_difference + s.mT * of_product).tanh()
        return ((hidden.float() * self.score.weight).sum(2) + bias).log_softmax(1)


class MnemonicReader(nn.Module):
    def __init__(self, embedding: Embedding, hidden: int, dropout: float, reattention: bool = True) -> None:
        super().__init__()
        self.embedding, self.drop = embedding, SequenceDropout(dropout)
        self.encoder = BiLSTM(embedding.width, hidden, dropout)
        self.blocks = nn.ModuleList(
            AligningBlock(hidden, dropout, reattention and t > 0, BLOCKS if t == BLOCKS - 1 else 1)
            for t in range(BLOCKS)
        )
        self.summary, self.fuse_start = nn.Linear(2 * hidden, 1, bias=False), Fusion(2 * hidden)
        self.start, self.end = Pointer(2 * hidden), Pointer(2 * hidden)

    def forward(self, batch: Batch) -> Reading:
        context, question = self.embedding(batch)
        in_context, in_question = Padding(batch.context.lengths, context), Padding(batch.question.lengths, question)
        r, v = self.encoder(context, in_context), self.drop(self.encoder(question, in_question))
        biases = tuple(in_context.bias[:, :, None] + other.bias[:, None] for other in (in_question, in_context))

        memory, aligned, attention = None, [], []
        for block in self.blocks:
            z, memory = block(r, v, biases, memory)
            aligned.append(z)
            attention.append(memory[0])
            r = block.collect(torch.cat(aligned, 2) if len(aligned) == BLOCKS else z, in_context)  # type: ignore[operator]

        r = self.drop(r)
        s = ((self.summary(v).mT + in_question.bias[:, None]).softmax(2) @ v).to(r.dtype)
        start = self.start(r, s, in_context.bias)
        s = self.fuse_start(s, start.exp()[:, None].to(r.dtype) @ r)
        return Reading(start, self.end(r, s, in_context.bias), attention)
