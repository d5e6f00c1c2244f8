"""Measure `learn` and `distill`, and print the tables of docs/learning.md.

python -m benchmarks.learning --banking77 banking77_train.csv --clinc150 clinc150_train.csv
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.learning import measures
from benchmarks.learning.data import read

# Scaling is first because it reads the process's peak memory.
NAMES = ("scaling", "learn", "speed", "setfit", "distill", "simulation", "teacher")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--banking77", type=Path, required=True, help="a CSV file with text and category")
    parser.add_argument("--clinc150", type=Path, help="the same")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--embedder", default="local", help="for `learn`: a pydantic-ai embedder's name")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--setfit-python", type=Path, help="a Python that has setfit; else that is left out")
    parser.add_argument("--cache", type=Path, help="where to keep the embedded model's labels")
    options = parser.parse_args()

    banking = read(options.banking77)
    sets = {"Banking77": banking}
    if options.clinc150:
        sets["CLINC150"] = read(options.clinc150)
    with tempfile.TemporaryDirectory() as folder:
        tables = {
            "scaling": measures.scaling(banking),
            "learn": measures.learning(sets, options.embedder),
            "speed": measures.speed(banking),
            "setfit": measures.setfit(banking, options.setfit_python) if options.setfit_python else (),
            "distill": measures.distilling({"Banking77": banking}, options.seeds),
            "simulation": measures.simulation(options.seeds),
            "teacher": measures.teacher(banking, options.cache or Path(folder) / "labels.db"),
        }
        for name in options.only:
            print(f"\n## {name}\n")
            for line in tables[name]:
                print(line, flush=True)


main()
