"""The test recall that cross-fitted thresholds for 80% achieve on the simulated worlds, at three sizes of corpus.

    python -m benchmarks.thresholds --out=DIR

Beside it stands the recall that the out-of-fold thresholds would achieve on the final model as they are.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas

import floorjax
from floorjax.base.tables import Cell, Number, Table
from floorjax.base.writing import write_json
from floorjax.launch.command import Command
from floorjax.launch.process import configure_training
from floorjax.report.document import as_text
from floorjax.studies.run_study import score_on_test
from floorjax.studies.study import Study

# Recordings to cross-fit on, test recordings, and the seconds of each.
SIZES = {"small": (6, 60, 120), "medium": (6, 24, 400), "large": (9, 8, 1200)}
ARMS = ["g_a", "pooled_vision", "wearer_set"]

command = Command(__doc__)
OUT = command.path("out", "The folder for the data and the studies.")
ONLY = command.names("sizes", ",".join(SIZES), "Some of the sizes.")
SEED = command.number("seed", 209, "Of the worlds.")


def rows(folder: Path, world: str, size: str) -> Iterator[list[Cell]]:
    folds, tested, seconds = SIZES[size]
    names = [f"sim{index:03}" for index in range(folds + tested)]
    write_json(split := folder / "split.json", {"dev": names[:1], "train": names[1:folds], "test": names[folds:]})
    simulation = {"world": world, "seed": SEED.value, "recordings": len(names), "seconds": seconds}
    data = floorjax.prepare("simulated", folder / "data", split=split, **simulation)
    config = floorjax.load_config("person_set", data, only=ARMS, seeds=[0], draws=0, analysis="plain")
    floorjax.freeze(study := floorjax.study(config, data, folder / "study"))
    score_on_test(Study(study.folder), data, folder / "test")
    tested_models = json.loads((folder / "test/summary.json").read_text())["models"]
    events = pandas.read_csv(folder / "test/events.csv").query("addressee == 'wearer' and positive == 1")
    for arm in ARMS:
        scores = events.score[events.model == arm]
        as_it_is = study.summary["models"][arm]["response"]["matched"]["recall_80"]["threshold"]
        carried = tested_models[arm]["response"]["frozen"]["recall_80"]["recall"]
        yield [size, world, arm, len(scores), Number(carried), Number((scores >= as_it_is).mean())]


@command.launcher
def main() -> None:
    configure_training(cpu=False)
    found = [
        row
        for size in ONLY.value
        for world in ("person", "pooled", "none")
        for row in rows(OUT.value / f"{size}-{world}", world, size)
    ]
    columns = ["size", "world", "model", "test positives", "recall", "with thresholds as they are"]
    print(as_text([Table("thresholds", "Simulated data, in percent", columns, found)]))


if __name__ == "__main__":
    main()
