"""How often `diagnose` is right on data stored under random conventions: `python -m benchmarks.random_conventions`."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import pyspatial
from tests import synthetic


def outcome(seed: int, folder: Path) -> str:
    scene = synthetic.room(seed)
    arguments = synthetic.store_at_random(scene, folder, np.random.default_rng(seed))
    verdict = pyspatial.diagnose(**arguments, write=folder / "found.toml").details["verdict"]
    if verdict != "resolved":
        return verdict
    is_right = synthetic.reads_as(pyspatial.open_dataset(folder / "found.toml"), scene)
    return "resolved and right" if is_right else "resolved and wrong"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    for seed in range(options.first_seed, options.first_seed + options.runs):
        with tempfile.TemporaryDirectory() as scratch:
            counts[result := outcome(seed, Path(scratch))] += 1
        if result != "resolved and right":
            print(f"seed {seed}: {result}", flush=True)
    print(dict(counts))
