"""A CuPy filter whose result is copied into an ordinary NumPy array. The twin's array is pinned."""

import cupy
import cupyx
import numpy as np

from pace import HEALTHY, step_done

SHAPE = (4096, 4096)
frame = cupy.random.default_rng(0).random(SHAPE, cupy.float32)
result = cupyx.empty_pinned(SHAPE, np.float32) if HEALTHY else np.zeros(SHAPE, np.float32)


def filter_frame() -> None:
    sharpened = frame
    for _ in range(24):
        sharpened = cupy.sqrt(sharpened * frame)
    sharpened.get(out=result)  # fault


while True:
    filter_frame()
    step_done()
