"""Ratios to a floor: in one process, interleaved, best of several."""

import time
from typing import NamedTuple

ROUNDS = 3
CODEGEN = "spark.sql.codegen.wholeStage"


class Timing(NamedTuple):
    ours: float
    floor: float

    def __str__(self):
        return f"{self.ours:.2f} s | {self.floor:.2f} s | {self.ours / self.floor:.2f}x"


def sink(*frames):
    """`count()` would let Spark skip the checks."""
    for frame in frames:
        frame.write.format("noop").mode("overwrite").save()


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best(*jobs, rounds=ROUNDS):
    return [min(times) for times in zip(*([seconds(job) for job in jobs] for _ in range(rounds)), strict=True)]


def either_codegen(spark, job):
    """The job with whole-stage code generation, and without."""

    def without():
        spark.conf.set(CODEGEN, "false")
        try:
            job()
        finally:
            spark.conf.unset(CODEGEN)

    return job, without


def against_floor(spark, ours, floor, rounds=ROUNDS):
    """Ours runs with the session's settings. The floor counts at the faster of code generation on and off."""
    own, *floors = best(ours, *either_codegen(spark, floor), rounds=rounds)
    return Timing(own, min(floors))


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def line(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
