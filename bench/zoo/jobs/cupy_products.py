"""Power iteration in CuPy with float32 matrices. The twin's are float16."""

import cupy

from pace import HEALTHY, step_done

SIZE = 4096
matrix = (cupy.random.default_rng(0).random((SIZE, SIZE)) / SIZE * 2).astype(
    "float16" if HEALTHY else "float32"
)


def iterate() -> float:
    vectors = matrix
    for _ in range(4):
        vectors = matrix @ vectors  # fault
    return float(vectors[0, 0])


while True:
    iterate()
    step_done()
