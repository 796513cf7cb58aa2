"""Runs commands as the ranks of a Slurm job, on a machine without Slurm."""

from shadowing import Shadowing, newest_trace, on_host
from workshop import CUDATRACE, SHIM

PRELOAD = ["env", f"LD_PRELOAD={SHIM}"]
RUN = [CUDATRACE, "run", "--"]


def slurm_rank(shop, fault, rank, *, odd=False, job=41, tracer=PRELOAD, host=None, env=None):
    variables = {"SLURM_JOB_ID": job, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank, **(env or {})}
    variables.update(fault.broken if odd else {})
    shop.run(*on_host(host or f"node{rank // 2}"), *tracer, *fault.command, env=variables)


def large_job(shop, count, odd):
    """Copies a real rank's trace and snapshot to `count` ranks, eight on a host."""
    fault, templates = Shadowing(shop), []
    for is_odd in [False, True]:
        slurm_rank(shop, fault, 777777, odd=is_odd, host="template")
        stem = str(newest_trace(shop)).removesuffix(".jsonl")
        templates.append(
            {end: (shop / (stem + end)).read_text() for end in (".jsonl", ".jsonl.snapshot")}
        )
    directory = shop / f"job-of-{count}"
    for rank in range(count):
        host = f"node{rank // 8}"
        for suffix, text in templates[rank == odd].items():
            text = text.replace("777777", str(rank)).replace("template", host)
            shop.write(directory / f"{10**18 + rank}-{rank + 1}.{host}{suffix}", text)
    return directory
