"""BiDAF (Seo et al., arXiv 1611.01603), in the form that the report takes as its baseline."""

import torch
from torch import Tensor, nn

from trainables.reader.corpus import Batch
from trainables.reader.embedding import Embedding, Reading
from trainables.reader.recurrent import BiLSTM, Padding, SequenceDropout


class Highway(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.transform, self.gate = nn.Linear(size, size), nn.Linear(size, size)

    def forward(self, x: Tensor) -> Tensor:
        return torch.lerp(x, self.transform(x).relu_(), self.gate(x).sigmoid_())


class BiDAF(nn.Module):
    def __init__(self, embedding: Embedding, hidden: int, dropout: float) -> None:
        super().__init__()
        d = 2 * hidden
        self.embedding, self.drop = embedding, SequenceDropout(dropout)
        self.project = nn.Sequential(nn.Linear(embedding.width, hidden, bias=False), Highway(hidden), Highway(hidden))
        self.encoder = BiLSTM(hidden, hidden, dropout)
        self.similarity = nn.Linear(3 * d, 1, bias=False)
        self.modelling = nn.ModuleList(BiLSTM(inputs, hidden, dropout) for inputs in (4 * d, d))
        self.before_end = BiLSTM(d, hidden, dropout)
        self.from_flow = nn.Linear(4 * d, 2, bias=False)
        self.start, self.end = nn.Linear(d, 1, bias=False), nn.Linear(d, 1, bias=False)

    def forward(self, batch: Batch) -> Reading:
        context, question = (self.project(self.drop(x)) for x in self.embedding(batch))
        in_context, in_question = Padding(batch.context.lengths, context), Padding(batch.question.lengths, question)
        c, q = self.drop(self.encoder(context, in_context)), self.drop(self.encoder(question, in_question))

        # S_ij = w . [c_i; q_j; c_i * q_j], without building that vector for every pair.
        of_c, of_q, of_product = self.similarity.weight[0].to(c.dtype).chunk(3)
        s = torch.baddbmm((q @ of_q + in_question.bias)[:, None], c, (q * of_product + of_c).mT)
        to_question = s.softmax(2) @ q
        to_context = (s.amax(2) + in_context.bias).softmax(1)[:, None] @ c
        m = flow = torch.cat([c, to_question, c * to_question, c * to_context], 2).to(c.dtype)

        for layer in self.modelling:
            m = layer(m, in_context)
        logits = self.from_flow(flow).float() + torch.cat([self.start(m), self.end(self.before_end(m, in_context))], 2)
        start, end = (logits.mT + in_context.bias[:, None]).log_softmax(2).unbind(1)
        return Reading(start, end, [s])
