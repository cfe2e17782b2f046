"""A plain transformer, with four small layers."""

import torch
from torch import Tensor, nn

WIDTH, HEADS, LAYERS, VOCABULARY = 32, 8, 4, 64


class Attention(nn.Module):  # type: ignore[misc]
    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.project, self.merge = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        batch, length, _ = x.shape
        parts = self.project(x).view(batch, length, 3, HEADS, -1)
        query, key, value = parts.permute(2, 0, 3, 1, 4)
        scores = query @ key.transpose(-1, -2)
        if self.causal:
            future = torch.ones(length, length, dtype=torch.bool).triu(1)
            scores = scores.masked_fill(future, -torch.inf)
        mixed = (scores * query.shape[-1] ** -0.5).softmax(-1) @ value
        return self.merge(mixed.transpose(1, 2).flatten(2))


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), Attention(causal))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attend(x)
        return x + self.feed_forward(x)


class Transformer(nn.Sequential):  # type: ignore[misc]
    def __init__(self, causal: bool) -> None:
        layers = [Layer(causal) for _ in range(LAYERS)]
        super().__init__(nn.Embedding(VOCABULARY, WIDTH), *layers, nn.Linear(WIDTH, VOCABULARY))

    def generate(self, tokens: Tensor, steps: int) -> Tensor:
        for _ in range(steps):
            logits = self(tokens)
            tokens = torch.cat([tokens, logits[:, -1].argmax(-1, keepdim=True)], 1)
        return tokens
