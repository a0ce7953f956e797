"""Accuracy and time of training, for each method and beside Brevitas.

Each run's figures and network are kept in the results folder, and a run that is there with the same
options is not repeated. Every row takes about 90 minutes on one thread in all.
"""

import argparse
import json
import statistics
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from xnorforge.model import load_data, train
from xnorforge.model.training.tp_admm import TpAdmm

from . import _brevitas
from ._shared import outside_data, print_header, print_row


class NoThreshold(TpAdmm):
    quantile = 0.0


class HighThreshold(TpAdmm):
    quantile = 0.5


class Unweighted(TpAdmm):
    weighted = False


class UnweightedNoThreshold(Unweighted):
    quantile = 0.0


@dataclass(frozen=True)
class Row:
    data: str
    options: dict = field(default_factory=dict)
    seeds: int = 3


DISTORT = "shift,rotate,scale,warp"
SFC = {"layers": "256,256,256", "input": "bits"}
SHORT_SFC = SFC | {"epochs": 10}
BDNN = {"method": "bdnn", "layers": "512,512", "epochs": 15}
ROWS = {
    "tfc": Row("mnist", {"layers": "64,64,64", "input": "bits"}),
    "sfc": Row("mnist", SFC),
    "conv-mnist": Row(
        "mnist",
        {
            "layers": "c32k5,p2,c48k5,p2,72",
            "input": "int:2",
            "augment": "shift:1,rotate:8,scale:0.08,warp:0.5",
            "epochs": 26,
        },
        seeds=1,
    ),
    "sfc-ste": Row("mnist", SHORT_SFC),
    "dry-bean": Row("tables/dry_bean.csv"),
    "letter": Row("tables/letter.csv"),
    "brevitas": Row("mnist", seeds=1),
}
LABELS = {"tables/dry_bean.csv": "Class", "tables/letter.csv": "lettr"}


@cache
def data_for(name, seed):
    source = outside_data(name) if name in LABELS else name
    return load_data(source, label=LABELS.get(name), seed=seed)


def measure(name, seed, folder):
    """Times run from the loaded data to the end of the last epoch, validation included."""
    row = ROWS[name]
    data = data_for(row.data, seed if row.data in LABELS else 0)
    if name == "brevitas":
        parts = [(part.x, part.y) for part in (data.train, data.test)]
        return _brevitas.time_to_reach(*parts, accuracy=0.97)
    wall, cpu, times = time.perf_counter(), time.process_time(), {}

    def clock(progress):
        times.update(wall_seconds=time.perf_counter() - wall, cpu_seconds=time.process_time() - cpu)

    result = train(data, seed=seed, device="cpu", on_progress=clock, **row.options)
    result.network.save(folder / f"{name}-{seed}.bnn")
    kept = (
        "accuracy",
        "validation_accuracy",
        "baseline_accuracy",
        "mismatches",
        "weights",
        "epochs",
    )
    return {key: getattr(result, key) for key in kept} | times


def cached(name, seed, folder):
    path = folder / f"{name}-{seed}.json"
    asked = {"options": repr(ROWS[name].options), "threads": torch.get_num_threads()}
    saved = json.loads(path.read_text()) if path.exists() else {}
    if not asked.items() <= saved.items():
        saved = asked | measure(name, seed, folder)
        path.write_text(json.dumps(saved, indent=1))
    return saved


def summary(name, runs):
    def median(key, form):
        values = [run[key] for run in runs if run.get(key) is not None]
        return format(statistics.median(values), form) if values else ""

    return [
        name,
        median("weights", ",.0f"),
        median("epochs", ".0f"),
        median("accuracy", ".2%"),
        ", ".join(f"{run['accuracy']:.2%}" for run in runs),
        median("baseline_accuracy", ".2%"),
        median("cpu_seconds", ".1f"),
        median("wall_seconds", ".1f"),
        runs[0]["threads"],
        sum(run["mismatches"] for run in runs) if "mismatches" in runs[0] else "",
    ]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--results", type=Path, default=Path("build/bench/training"))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seeds", type=int, help="for each row; default: 3, or 1 for long ones")
    options = parser.parse_args(arguments)
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    options.results.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(options.threads)
    threadpool_limits(options.threads)
    train("digits", "8", epochs=1)  # loads and compiles what every run needs, outside the times
    print_header(
        "Row",
        "Weights",
        "Epochs",
        "Accuracy",
        "Each seed",
        "Boosting",
        "CPU s",
        "Wall s",
        "Threads",
        "Differ from PyTorch",
    )
    for name in options.rows or ROWS:
        seeds = range(options.seeds or ROWS[name].seeds)
        print_row(summary(name, [cached(name, seed, options.results) for seed in seeds]))
