"""How the records commands scale, and the default preset's time beside the paper's.

    python benchmarks/records.py

Each command runs in a process of its own, start-up included. Times are CPU seconds on one thread.
The large tables are WDBC records drawn again and again, with 5% noise. It needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

MAIN = Path(__file__).resolve().parents[1] / "main.py"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def write_table(path: Path, count: int) -> Path:
    from sklearn.datasets import load_breast_cancer

    data, rng = load_breast_cancer(), np.random.default_rng(0)
    real = count == len(data.target)
    drawn = np.arange(count) if real else rng.integers(len(data.target), size=min(count, 100_000))
    values = data.data[drawn] * (1 if real else rng.normal(1, 0.05, (len(drawn), 30)))
    form = ",".join(["%s", *["%.5g"] * 30])
    lines = [form % (data.target_names[data.target[i]], *row) for i, row in zip(drawn, values, strict=True)]
    with path.open("w") as file:
        file.write(",".join(["id", "diagnosis", *data.feature_names]) + "\n")
        file.writelines(f"P{row},{lines[row % len(lines)]}\n" for row in range(count))
    return path


def measure(title: str, *arguments: object) -> None:
    command = [sys.executable, str(MAIN), "records", *map(str, arguments), "--json"]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=os.environ | ONE_THREAD)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{title:32} {usage.ru_utime + usage.ru_stime:6.1f} s {megabytes:6.0f} MB", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tables = {count: folder / f"{count}.csv" for count in (569, 10_000, 30_000, 100_000, 1_000_000)}
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's.
            list(pool.map(write_table, tables.values(), tables))
        out = ("--out", folder / "model")
        for preset in ("default", "paper"):
            measure(f"train WDBC, {preset}", "train", tables[569], *out, "--preset", preset)
        for count in (10_000, 30_000, 100_000):
            measure(f"train {count:,} rows", "train", tables[count], *out, "--no-cross-validate")
        for count in (10_000, 100_000, 1_000_000):
            measure(f"predict {count:,} rows", "predict", tables[count])


if __name__ == "__main__":
    main()
