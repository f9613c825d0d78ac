"""Trains a small transformer on a GPU for five minutes.

It has a fault for a profiler to find: each batch is tokenised in the training loop, while the GPU waits.
"""

import random
import time
import zlib

import torch
from torch import Tensor, nn
from torch.nn import functional

RUN_SECONDS = 300
VOCABULARY, WIDTH, HEADS, LAYERS = 8192, 512, 8, 6
BATCH, CONTEXT = 32, 256


class LanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True, norm_first=True)
            for _ in range(LAYERS)
        )
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1], device=tokens.device)
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        logits: Tensor = self.head(x)
        return logits


def read_document() -> str:
    return " ".join(f"Word{int(random.paretovariate(0.5))}" for _ in range(CONTEXT + 1))


def tokenise(document: str) -> list[int]:
    return [zlib.crc32(word.lower().encode()) % VOCABULARY for word in document.split()]


def load_batch(device: torch.device) -> Tensor:
    return torch.tensor([tokenise(read_document()) for _ in range(BATCH)]).to(device)


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, batch: Tensor) -> float:
    with torch.autocast(batch.device.type, torch.bfloat16):
        loss = functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def train(device: torch.device) -> None:
    model = LanguageModel().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    end, step = time.monotonic() + RUN_SECONDS, 0
    while time.monotonic() < end:
        loss = train_step(model, optimizer, load_batch(device))
        step += 1
        if step % 10 == 0:
            print(f"step {step}: loss {loss:.3f}", flush=True)


if __name__ == "__main__":
    train(torch.device("cuda"))
