"""Training and generation with real PyTorch. A scene sets itself up, and returns one iteration."""

import contextlib
import gc
import json
import os
import time
import weakref

import torch
import torch._dynamo  # or each scene's optimizer would import it
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM, StoppingCriteria

marks = []


def mark(name):
    marks.append((name, time.monotonic_ns()))


class Samples(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            yield self.noise(torch.randn(4))

    # A transform: a module that is no part of the forward pass.
    noise = nn.Sequential(nn.Dropout())


def batches():
    def collate(samples):
        mark("data_loading")
        return torch.stack(samples)

    return iter(torch.utils.data.DataLoader(Samples(), 2, collate_fn=collate))


def marked_model():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1))
    model[1].register_forward_hook(lambda *_: mark("forward"))
    model[0].weight.register_hook(lambda _: mark("backward"))
    return model


def marked_optimizer(parameters):
    optimizer = torch.optim.SGD(parameters, 0.01)
    optimizer.register_step_post_hook(lambda *_: mark("optimizer"))
    return optimizer


def parts():
    model = marked_model()
    return batches(), lambda batch: model(batch).square().mean(), marked_optimizer(model.parameters())


def plain():
    data, forward, optimizer = parts()
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2)

    def iterate(_):
        loss = forward(next(data))
        loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        mark("outside")
        return loss.item()

    return iterate


def own_loader():
    rest = plain()

    def iterate(number):
        time.sleep(0.1)
        return rest(number)

    return iterate


def late_optimizer():
    model, made = marked_model(), []

    def iterate(number):
        if number == 0:
            model(torch.ones(4))
            made.append(plain())
        return made[0](number)

    return iterate


def accumulation():
    data, forward, optimizer = parts()

    def iterate(_):
        total = 0
        for _ in range(3):
            loss = forward(next(data)) / 3
            loss.backward()
            total += loss.item()
            loss.detach().zero_()
        optimizer.step()
        return total

    return iterate


def scaler():
    data, forward, optimizer = parts()
    scaler = torch.amp.GradScaler("cpu")

    def iterate(number):
        loss = forward(next(data)) * (1e38 if number == 2 else 1)  # the update is skipped
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss.item()

    return iterate


def two_optimizers():
    data, critic, maker = batches(), marked_model(), nn.Linear(4, 4)
    optimizers = [marked_optimizer(model.parameters()) for model in (critic, maker)]

    def iterate(_):
        batch, total = next(data), 0
        for optimizer in optimizers:
            loss = critic(maker(batch)).square().mean()
            loss.backward()
            optimizer.step()
            total += loss.item()
        return total

    return iterate


def closure():
    data, forward, optimizer = parts()

    def iterate(_):
        batch = next(data)

        def compute():
            loss = forward(batch)
            loss.backward()
            return loss

        return optimizer.step(compute).item()

    return iterate


def compiled():
    data, model = batches(), nn.Linear(4, 1)
    optimizer, graphs = torch.optim.SGD(model.parameters(), 0.01), []

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
    def train(batch):
        loss = model(batch).square().mean()
        loss.backward()
        return loss

    def iterate(_):
        loss = train(next(data))
        optimizer.step()
        assert len(graphs) == 1
        return loss.item()

    iterate(0)
    return iterate


class Spy(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        marks.append((f"spy {function.__name__}", 0))
        return function(*args, **(kwargs or {}))


class Subclass(torch.Tensor):
    pass


def odd_losses():
    weight = torch.ones((), requires_grad=True)
    optimizer = torch.optim.SGD([weight], 0)
    scaler = torch.amp.GradScaler("cpu")

    # Each is the arguments of a backward call.
    ways = [
        lambda: [weight],
        lambda: [(weight * 0.1).half()],
        lambda: [(weight * -3e-6).half()],
        lambda: [(weight * 0.1).bfloat16()],
        lambda: [weight.double() * 0.1],
        lambda: [(weight * torch.arange(3.0))[2]],
        lambda: [weight * float("nan")],
        lambda: [weight * float("-inf")],
        lambda: [weight * torch.ones(2), torch.ones(2)],
        lambda: [weight * 2, torch.tensor(0.5)],
        lambda: [(weight * 2).as_subclass(Subclass)],
        lambda: [scaler.scale(weight * 2) / 4],
        lambda: [weight * 7],
    ]

    def iterate(number):
        loss, *gradient = ways[number]()
        with Spy() if number == len(ways) - 1 else contextlib.nullcontext():
            loss.backward(*gradient)
        weight.grad = None
        optimizer.step()

    return iterate


def leftovers():
    """Tells whether anything still holds a loss that was scaled and then given up."""
    scaler, held = torch.amp.GradScaler("cpu"), []

    def iterate(number):
        if number == 0:
            loss = torch.ones((), requires_grad=True) * 2
            held.extend(map(weakref.ref, (loss, scaler.scale(loss))))
            del loss
        gc.collect(0)
        return sum(each() is not None for each in held)

    return iterate


class TokenMarks(StoppingCriteria):
    def __call__(self, input_ids, scores, **_):
        mark("token")
        return torch.zeros(len(input_ids), dtype=torch.bool)


def language_model():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    return LlamaForCausalLM(LlamaConfig(vocab_size=16, eos_token_id=None, pad_token_id=0, **sizes))


def sample(model, batch_size, **options):
    prompt = torch.ones(batch_size, 5, dtype=torch.long)
    return model.generate(prompt, max_new_tokens=4, stopping_criteria=[TokenMarks()], **options)


def generation():
    model = language_model()
    return lambda number: len(sample(model, 2 + number, num_beams=2 if number == 2 else 1))


def generation_beside_an_optimizer():
    torch.optim.SGD([torch.ones(1)])
    return generation()


def generation_in_training():
    data, model = batches(), language_model()
    optimizer = marked_optimizer(model.parameters())

    def iterate(_):
        tokens = sample(model, len(next(data)))
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        return loss.item()

    return iterate


def lines():
    """Unbuffered, since a forked child reads on."""
    return (line.decode().strip() for line in open(0, "rb", buffering=0, closefd=False))


def play(name):
    iterate, number = globals()[name](), 0
    print("pid", os.getpid(), flush=True)
    for line in iter(lines().__next__, "end"):
        results = []
        for _ in range(int(line)):
            marks.clear()
            results.append({"value": iterate(number), "marks": list(marks)})
            number += 1
        print("ran", json.dumps(results), flush=True)


def main():
    """Each scene gets a process of its own, without importing PyTorch again."""
    print("ready", flush=True)
    for name in lines():
        if os.fork() == 0:
            play(name)
            os._exit(0)
        print("ended", os.wait()[1], flush=True)


if __name__ == "__main__":
    main()
