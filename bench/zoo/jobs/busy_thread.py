"""Training beside a thread that counts the words of incoming text in pure Python."""

import multiprocessing
import threading
import time

from models import Trainer, language_model
from pace import HEALTHY, step_done

TEXT = [f"word{number % 977}" for number in range(20_000)]


def count_words() -> None:
    while True:
        for _ in range(20):
            _ = {word.upper()[1:]: len(word) for word in TEXT}  # fault
        time.sleep(0.005)


worker = multiprocessing.get_context("fork").Process if HEALTHY else threading.Thread
trainer = Trainer(language_model())
trainer.random_step()
worker(target=count_words, daemon=True).start()
while True:
    trainer.random_step().item()
    step_done()
