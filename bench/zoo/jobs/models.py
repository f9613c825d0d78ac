"""The models that the jobs share. Without a GPU they are tiny, which is only good for trying a job out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
WIDTH, VOCABULARY, CONTEXT = (2048, 2048, 512) if ON_GPU else (32, 64, 8)
CHANNELS, IMAGE_SIDE, CLASSES = (256, 96, 100) if ON_GPU else (4, 16, 100)


def mixed_precision(enabled: bool = True) -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=enabled and ON_GPU)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.output = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.attention_norm(x)).unflatten(-1, (3, 16, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.output(attended.transpose(1, 2).flatten(2))
        fed: Tensor = self.down(functional.gelu(self.up(self.feed_forward_norm(x))))
        return x + fed


def language_model() -> nn.Sequential:
    with DEVICE:
        embedding, head = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, VOCABULARY)
        return nn.Sequential(embedding, Block(), Block(), nn.LayerNorm(WIDTH), head)


def image_classifier() -> nn.Sequential:
    with DEVICE:
        layers: list[nn.Module] = [nn.Conv2d(3, CHANNELS, 4, stride=4)]
        for _ in range(3):
            layers += [nn.Conv2d(CHANNELS, 4 * CHANNELS, 3, padding=1), nn.ReLU()]
            layers += [nn.Conv2d(4 * CHANNELS, CHANNELS, 1)]
        model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(CHANNELS, CLASSES))
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def random_tokens(sequences: int = 16) -> Tensor:
    return torch.randint(VOCABULARY, (sequences, CONTEXT), device=DEVICE)


class Trainer:
    def __init__(self, model: nn.Module, in_bfloat16: bool = True) -> None:
        self.model, self._in_bfloat16 = model, in_bfloat16
        self._optimizer = torch.optim.AdamW(model.parameters(), lr=2e-4, fused=True)
        self.logits = torch.empty(0)

    def step(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Launches a step's work, and gives its loss without waiting for it."""
        with mixed_precision(self._in_bfloat16):
            self.logits = self.model(inputs)
            loss = functional.cross_entropy(self.logits.flatten(0, -2), targets.flatten())
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss.detach()

    def random_step(self) -> Tensor:
        tokens = random_tokens()
        return self.step(tokens, tokens.roll(-1, 1))
