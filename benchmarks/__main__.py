"""python -m benchmarks [PART...] [--logs DIR] [--scorer FILE] [--robot-scorer FILE] [--labels DIR]"""

import argparse
import compileall
import os
import platform
import tempfile
import warnings
from pathlib import Path

import footfall
from benchmarks import (
    clustering,
    commands,
    dashboard,
    large,
    quality,
    queries,
    reading,
    recommend,
    robots,
    rules,
    topics,
)

PARTS = {
    "job": reading.whole_job,
    "script": topics.against_script,
    "start": commands.start,
    "tables": commands.tables,
    "dashboard": dashboard.clicks,
    "growth": large.growth,
    "stages": large.stages,
    "shapes": large.shapes,
    "daily": large.daily,
    "recommend": recommend.quality,
    "load": recommend.load,
    "bulk": recommend.bulk,
    "formats": reading.formats,
    "robots": robots.real,
    "queries": queries.times,
    "funnels": queries.against_retentioneering,
    "pairs": clustering.pairs,
    "clustering": clustering.against_fasterpam,
    "scale": clustering.scale,
    "planted": quality.planted,
    "false-profiles": quality.false_profiles,
    "in-noise": quality.planted_in_noise,
    "real": quality.real,
    "steady": quality.steady,
    "topics": topics.against_scikit_learn,
    "levels": topics.untold_against_told,
    "rules": rules.against_pyfim,
    "false-rules": rules.false_rules,
    "planted-rules": rules.planted_rules,
    "apriori": rules.against_clustering,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
parser.add_argument("--logs", type=Path, help="a folder of real logs, for the parts that also use them")
parser.add_argument("--scorer", type=Path, help="score_profiles.py, for held-out scores in the part real")
parser.add_argument("--robot-scorer", type=Path, help="score_robots.py, for the part robots")
parser.add_argument(
    "--labels", type=Path, help="a folder with NAME.tsv for the log NAME, for the part robots"
)
parser.add_argument(
    "--sites", type=Path, help="a folder with wikispeedia.tar.gz and its subjects, for topics and levels"
)
parser.add_argument("--lines", type=int, default=large.LINES, help="for growth, stages and shapes")
parser.add_argument("--visits", type=int, help="for dashboard, such as 10000000")
options = parser.parse_args()
warnings.simplefilter("ignore")
compileall.compile_dir(Path(footfall.__file__).parent, quiet=1)  # as an installer does
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for part in options.parts or PARTS:
    print(f"\n## {part}\n")
    with tempfile.TemporaryDirectory() as folder:
        for number, row in enumerate(PARTS[part](Path(folder), options)):
            if not number:
                print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
            print("|", " | ".join(map(str, row.values())), "|", flush=True)
