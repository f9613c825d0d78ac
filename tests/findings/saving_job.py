"""Steps of 20 ms, of which every eighth also saves. <b>This</b> stays text on a page."""

import itertools
import threading
import time


def step(number: int) -> None:
    time.sleep(0.02)
    if number % 8 == 0:
        path = f"<img src=x onerror=alert({number})>.pt"
        time.sleep(0.3)  # saves
        del path


threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True)
for count in itertools.count(1):
    step(count)
