"""CPU time and peak memory of `load_corpus` on synthetic ratings, each size in a fresh process.

python benchmarks/reading.py [--ratings 130000 650000 1300000] [--types csv parquet]
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from rashomon.data.corpus import load_corpus
from rashomon.spec.data import Data

WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path),
}


def write(path: Path, ratings: int) -> None:
    """Texts of about 150 characters, with 3.4 ratings each and 17 ratings an annotator."""
    random = np.random.default_rng(0)
    words = 'A synthetic sentence, with a "quote" in it. ' * 3
    table = {
        "text": [
            f"{words}Its number is {number}." for number in random.integers(ratings / 3.4, size=ratings)
        ],
        "annotator": random.integers(ratings / 17, size=ratings),
        "label": random.integers(5, size=ratings).astype(float),
    }
    WRITERS[path.suffix[1:]](pd.DataFrame(table), path)


def read(path: Path) -> tuple[float, float]:
    """CPU seconds, and peak memory in MB."""
    start = time.process_time()
    load_corpus(Data(path=str(path), annotator="annotator"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return time.process_time() - start, peak * bytes_per_unit / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratings", type=int, nargs="+", default=[130_000, 650_000, 1_300_000])
    parser.add_argument("--types", choices=WRITERS, nargs="+", default=["csv", "parquet"])
    arguments = parser.parse_args()
    print("| File | Ratings | Size, MB | CPU seconds | Peak memory, MB |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for kind in arguments.types:
            for ratings in arguments.ratings:
                path = Path(folder) / f"ratings.{kind}"
                fresh.submit(write, path, ratings).result()
                seconds, peak = fresh.submit(read, path).result()
                size = path.stat().st_size / 1e6
                print(f"| {kind} | {ratings:,} | {size:.0f} | {seconds:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
