"""Print the manifest of the breast starters: python scripts/breast_manifest.py BREAKHIS M2C UCSB (folders).

Each is a laboratory. Stated folds are kept, and UCSB's batches are dealt in the order of their names.
"""

import csv
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# Neither states a pixel size. These are what the sizes of their nuclei suggest.
BREAKHIS_MPP_AT_1X, UCSB_MPP = 80, 0.4
_COARSEST_MPP = 1.1
# BRCA-M2C has only carcinomas, and no label for a field. Those with no epithelial nucleus show only stroma.
_LEAST_EPITHELIAL = 20

COLUMNS = ("path", "label", "patient", "group", "fold", "mpp", "laboratory")
Row = dict[str, object]


def _read(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8") as opened:
        return [row | {"path": str(file.resolve().parent / row["path"])} for row in csv.DictReader(opened)]


def breakhis(folder: Path) -> Iterator[Row]:
    for row in _read(folder / "manifest.csv"):
        yield {**row, "mpp": BREAKHIS_MPP_AT_1X / int(row["magnification"]), "laboratory": "BreaKHis"}


def m2c(folder: Path) -> Iterator[Row]:
    epithelial = Counter(row["path"] for row in _read(folder / "points.csv") if row["type"] == "epithelial")
    for row in _read(folder / "manifest.csv"):
        if not 0 < (count := epithelial[row["path"]]) < _LEAST_EPITHELIAL:
            yield {**row, "label": "malignant" if count else "benign", "laboratory": "BRCA-M2C"}


def ucsb(folder: Path) -> Iterator[Row]:
    rows = _read(folder / "manifest.csv")
    batches = sorted({row["group"] for row in rows})
    for row in rows:
        yield {**row, "fold": batches.index(row["group"]) % 5, "mpp": UCSB_MPP, "laboratory": "UCSB"}


def main() -> None:
    table = csv.DictWriter(sys.stdout, COLUMNS, extrasaction="ignore")
    table.writeheader()
    for read, folder in zip((breakhis, m2c, ucsb), sys.argv[1:], strict=True):
        table.writerows(row for row in read(Path(folder)) if float(str(row["mpp"])) <= _COARSEST_MPP)


if __name__ == "__main__":
    main()
