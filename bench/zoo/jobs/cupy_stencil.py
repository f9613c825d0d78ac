"""A heat equation in CuPy on a small grid, launched operation by operation. The twin replays a graph."""

import cupy

from pace import HEALTHY, step_done

stream = cupy.cuda.Stream(non_blocking=True)
stream.use()
field = cupy.random.default_rng(0).random((258, 258), cupy.float32)
total = cupy.empty((256, 256), cupy.float32)


def relax() -> None:
    for _ in range(40):
        cupy.add(field[:-2, 1:-1], field[2:, 1:-1], out=total)
        cupy.add(total, field[1:-1, :-2], out=total)
        cupy.add(total, field[1:-1, 2:], out=total)
        cupy.multiply(total, 0.25, out=field[1:-1, 1:-1])


relax()
stream.begin_capture()
relax()
graph = stream.end_capture()


def advance() -> None:
    if HEALTHY:
        graph.launch()
    else:
        relax()
    stream.synchronize()


while True:
    advance()
    step_done()
