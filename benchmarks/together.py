"""A study's runs as it schedules them, beside the same runs one after another. Both compile their step."""

from collections.abc import Iterator
from pathlib import Path

import floorjax
from benchmarks.measure import ON_GPU, Ratio, require_agreement, seconds
from floorjax.runs.train import Fit, Fold
from floorjax.studies.schedule import ONE_BY_ONE, Capacity, work_through
from floorjax.studies.variants import variant_configs
from floorjax.training import step

RUNS = 18 if ON_GPU else 6


def run(folder: Path, scale: float) -> Iterator[Ratio]:
    data = floorjax.prepare("simulated", folder / "data", recordings=max(10, round(60 * scale)))
    config = variant_configs(floorjax.load_config("person_set", data), data)["wearer_set"]
    names, dev = data.names("train"), data.names("dev")

    def train(name: str, capacity: Capacity | None, count: int = RUNS, **changes: int) -> None:
        step._compiled.clear()
        configs = (config.changed({"seed": seed, "selection": "last", **changes}) for seed in range(count))
        folds = (Fold(names[seed % 3 :], scored=dev) for seed in range(count))  # of three lengths
        fits = [Fit(folder / f"{name}{x.seed}", x, fold) for x, fold in zip(configs, folds, strict=True)]
        work_through(fits, data, folder, capacity)

    train("first", ONE_BY_ONE, 1, epochs=1)  # unpacks the data, and compiles all but the step for both
    times = seconds(lambda: train("alone", ONE_BY_ONE)), seconds(lambda: train("together", None))
    alone, together = (
        [floorjax.evaluate(data, run=folder / f"{name}{seed}").summary["dense"]["mean_map"] for seed in (0, RUNS - 1)]
        for name in ("alone", "together")
    )
    require_agreement("the runs' mean mAP", together, alone, 0.005)
    difference = max(abs(one - other) for one, other in zip(alone, together, strict=True))
    yield Ratio("runs_together", *times, None, f"{RUNS} runs; mean mAP differs by {100 * difference:.2g} points")
