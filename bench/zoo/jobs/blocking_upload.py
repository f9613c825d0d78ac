"""A batch scorer that hands each result to a slow service before it goes on. The twin has a thread do it."""

import time
from concurrent.futures import ThreadPoolExecutor

import torch

from models import language_model, random_tokens
from pace import HEALTHY, step_done

SERVICE_LATENCY_S = 0.004
model = language_model().bfloat16()
uploader = ThreadPoolExecutor(1)


def upload(_: list[float]) -> None:
    time.sleep(SERVICE_LATENCY_S)  # fault


@torch.inference_mode()
def score_batch() -> list[float]:
    return list(model(random_tokens(48)).amax((1, 2)).tolist())


while True:
    scores = score_batch()
    if HEALTHY:
        uploader.submit(upload, scores)
    else:
        upload(scores)  # fault
    step_done()
