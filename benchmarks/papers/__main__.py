"""python -m benchmarks.papers [EXPERIMENT]... [--out FOLDER]"""

import argparse
from pathlib import Path

from benchmarks.papers import thesis, tictactoe

EXPERIMENTS = {
    "berry": thesis.berry,
    "noisy-berry": thesis.noisy_berry,
    "grid": thesis.grid,
    "catch": thesis.catch,
    "continuous-catch": thesis.continuous_catch,
    "cartpole": thesis.cartpole,
    "tictactoe": tictactoe.main,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description="Print each table and draw each plot.")
    parser.add_argument("experiments", nargs="*", help=f"among {', '.join(EXPERIMENTS)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "docs" / "figures")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.experiments if name not in EXPERIMENTS]:
        parser.error(f"unknown experiment {unknown[0]!r}; choose from {', '.join(EXPERIMENTS)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.experiments or EXPERIMENTS:
        print(f"\n## {name}\n", flush=True)
        EXPERIMENTS[name](arguments.out)


if __name__ == "__main__":
    main()
