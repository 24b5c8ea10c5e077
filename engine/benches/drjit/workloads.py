"""Dr.Jit's side of the benchmark. `workloads.rs` has the same programs for the engine.

The arguments are the threads and the back end. Each line of standard input names a workload and a round.
The answer is seconds, CPU seconds and a checksum.
"""

import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

dr: Any = importlib.import_module("drjit")
backend: Any = importlib.import_module(f"drjit.{sys.argv[2]}.ad")
Float, UInt, Double = backend.Float, backend.UInt, backend.Float64

WIDTH = 1 << 24
TABLE = 1 << 16
REPLAYS = 1000

Run = Callable[[int], Any]


def scrambled(width: int) -> Any:
    bits = dr.arange(UInt, width) * 2654435761
    return (bits ^ (bits >> 15)) * 2246822519


def uniform(width: int) -> Any:
    values = Float(scrambled(width) >> 8) * (1 / (1 << 24))
    dr.eval(values)
    return values


def first_result() -> Run:
    x = uniform(64)

    def run(turn: int) -> Any:
        a, b = x, x
        for step in range(turn * 50, turn * 50 + 50):
            a, b = dr.abs(b - a * 0.5), dr.minimum(a, 0.5 + step / 65536)
        return a

    return run


def arithmetic() -> Run:
    x, y = uniform(WIDTH), uniform(WIDTH) + 0.5
    dr.eval(y)

    def run(_: int) -> Any:
        a, b = x, y
        for _step in range(10):
            a, b = dr.fma(a, x, b) * 0.5, dr.abs(b * y - a)
        return a

    return run


def transcendental() -> Run:
    x = uniform(WIDTH)
    return lambda _: dr.sin(x * 6) * dr.exp(-x) + dr.log(x + 1) * dr.cos(x * 3)


def gather_scatter() -> Run:
    x, table, index = uniform(WIDTH), uniform(TABLE), scrambled(WIDTH)
    dr.eval(index)

    def run(_: int) -> Any:
        bins = dr.zeros(Float, TABLE)
        dr.scatter_add(
            bins, dr.gather(Float, table, index >> 16) * x, (index >> 4) & (TABLE - 1)
        )
        return bins

    return run


def reduction() -> Run:
    x = uniform(WIDTH)
    return lambda _: dr.sum(x * x + 0.25)


def divergent_loop() -> Run:
    x = uniform(WIDTH)

    def run(_: int) -> Any:
        state = (dr.zeros(UInt, WIDTH), x)
        end = dr.while_loop(
            state,
            lambda n, z: (n < 64) & (z < 4),
            lambda n, z: (n + 1, dr.fma(z, z, x * 0.5 + 0.25)),
        )
        return end[0]

    return run


def reverse_ad() -> Run:
    values = uniform(WIDTH)

    def run(_: int) -> Any:
        x, scale = Float(values), dr.opaque(Float, 0.75)
        dr.enable_grad(x, scale)
        y = x
        for _step in range(4):
            y = dr.sqrt(dr.fma(y, y, scale)) * x
        loss = dr.sum(y * y)
        dr.backward(loss)
        dr.eval(loss, x.grad, scale.grad)
        return x.grad

    return run


def frozen_replay() -> Run:
    x, y = uniform(64), uniform(64)
    frozen = dr.freeze(lambda a, b: dr.fma(a, b, 0.25) * 0.5)

    def run(_: int) -> Any:
        a = x
        for _call in range(REPLAYS):
            a = frozen(a, y)
        return a

    return run


def main() -> None:
    dr.set_thread_count(int(sys.argv[1]))
    print(dr.__version__, flush=True)
    workloads = (
        first_result,
        arithmetic,
        transcendental,
        gather_scatter,
        reduction,
        divergent_loop,
        reverse_ad,
    )
    makers = {make.__name__: make for make in (*workloads, frozen_replay)}
    prepared: dict[str, Run] = {}
    for line in sys.stdin:
        name, turn = line.split()
        if name not in prepared:
            prepared = {name: makers[name]()}
            dr.sync_thread()
        start, cpu_start = time.perf_counter(), time.process_time()
        result = prepared[name](int(turn))
        dr.eval(result)
        dr.sync_thread()
        seconds, cpu_seconds = (
            time.perf_counter() - start,
            time.process_time() - cpu_start,
        )
        print(seconds, cpu_seconds, dr.sum(Double(result))[0], flush=True)
        del result


if __name__ == "__main__":
    main()
