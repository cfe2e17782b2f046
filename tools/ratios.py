"""Print the ratios of two files' counts as a table, as in docs/internals/builtin-suite.md.

python tools/ratios.py RESULT EXPECTED
"""

import argparse
import statistics
from pathlib import Path

from drcompile.errors import UserError
from drcompile.pytorch_compat.csv_files import read_results
from drcompile.render.numbers import count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("result", type=Path, help="from `drcompile run --csv`")
    parser.add_argument("expected", type=Path, help="PyTorch's expected_results.csv, or a result")
    arguments = parser.parse_args()
    paths = arguments.result, arguments.expected
    try:
        ours, theirs = (read_results(path.read_bytes(), str(path)) for path in paths)
    except (OSError, UserError) as error:
        parser.error(str(error))
    ratios = {key: ours[key] / theirs[key] for key in sorted(ours) if key in theirs}
    if not ratios:
        parser.error("the two files have no benchmark in common")
    print("| Benchmark | Ours | Theirs | Ratio |\n|---|--:|--:|--:|")
    for key, ratio in ratios.items():
        print(f"| `{key[0]}` | {count(ours[key])} | {count(theirs[key])} | {ratio:.3f} |")
    print(
        f"\n{len(ratios)} in both, from {min(ratios.values()):.3f} to {max(ratios.values()):.3f}; "
        f"geometric mean {statistics.geometric_mean(ratios.values()):.3f}."
    )


if __name__ == "__main__":
    main()
