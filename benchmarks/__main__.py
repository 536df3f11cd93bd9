"""Times floorjax beside its peers, checks that both compute the same, and writes each peer's time over ours.

make bench OUT=FILE.json
make bench FLAGS="--only=dense,bootstrap --percent=20"
"""

import os
import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

from floorjax.launch.command import Command
from floorjax.launch.process import configure_training

command = Command(__doc__)
OUT = command.path("out", "The JSON file to write.")
ONLY = command.names("only", None, "Some of the benchmarks; a wrong name lists them.")
CPU_TIME = command.switch("cpu_time", "Compare CPU seconds: for a busy machine, with taskset on one core.")
PERCENT = command.number("percent", 100, "Of the stated sizes, for a quick look.", lowest=1)
AMI = command.path("ami", "AMI's zip. By default the tests' copy if there is one, or else a download.", required=False)
SHARED = Path("../shared")
TESTS_COPY = SHARED / "data/ami_annotations.zip"


@command.launcher
def main() -> None:
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # where compilation is timed, it really happens
    import jax
    import torch

    from benchmarks import dense, measure, media, miniroad, released, scoring, sentiment, together
    from floorjax.base.download import cached_download
    from floorjax.base.errors import FloorjaxError, listed
    from floorjax.base.progress import note
    from floorjax.base.tables import Number, Table
    from floorjax.base.threads import usable_cores
    from floorjax.base.writing import write_json
    from floorjax.corpora import ami
    from floorjax.report.document import as_text
    from floorjax.report.summary import jsonable
    from floorjax.store.lazy_tensorflow import has_tensorflow, tensorflow
    from floorjax.training.devices import announce_devices

    def source() -> Path:
        return AMI.value or (TESTS_COPY if TESTS_COPY.exists() else cached_download(ami.URL, ami.SHA256))

    def beside_released(benchmark: Callable, *more: Callable) -> Callable:
        return lambda folder, scale: benchmark(released.Sides.unpacked(folder), scale, *(each() for each in more))

    needing_tensorflow = {
        "commands": beside_released(released.small_commands),
        "demo": beside_released(released.demo),
        "study": beside_released(released.study),
        "ami_gaze": beside_released(released.ami_gaze, source),
    }
    benchmarks = {
        "ami": lambda *given: scoring.ami_events(*given, source()),
        "dense": dense.run,
        "miniroad": lambda *given: miniroad.time_to_score(*given, source()),
        "full_width": miniroad.full_width,
        "bootstrap": scoring.bootstrap,
        "sentiment": sentiment.run,
        "ablation": dense.ablation,
        "together": together.run,
        "omni": beside_released(released.omni),
        **({"media": lambda *given: media.run(*given, SHARED)} if (SHARED / "data/faces").is_dir() else {}),
        **(needing_tensorflow if has_tensorflow() else {}),
    }
    if unknown := set(ONLY.value or ()) - set(benchmarks):
        raise FloorjaxError(f"--only: {listed(unknown)} is not among {listed(benchmarks, 20)}")
    measure.cpu_time = CPU_TIME.value
    configure_training(cpu=False)
    announce_devices()
    if has_tensorflow():
        tensorflow()  # inside this process, imports are timed on neither side
    else:
        note(f"leaving out {listed(needing_tensorflow)}, since the release needs TensorFlow for them")
    machine = {"device": jax.devices()[0].device_kind, "cores": usable_cores(), "system": platform.platform()}
    versions = {"jax": jax.__version__, "torch": torch.__version__}
    setup = {"percent": PERCENT.value, "machine": machine, "cpu_time": CPU_TIME.value, "versions": versions}
    ratios, names = [], ONLY.value or list(benchmarks)
    for number, name in enumerate(names, 1):
        note(f"[{number}/{len(names)}] timing {name}")
        with tempfile.TemporaryDirectory() as folder:
            for ratio in benchmarks[name](Path(folder), PERCENT.value / 100):
                note(f"{ratio.name}: {ratio.peer_seconds:.4g} s / {ratio.our_seconds:.4g} s; {ratio.remark}")
                ratios.append(ratio)
        # After each benchmark, so that a later one's failure loses nothing.
        values, details = {ratio.name: ratio.value for ratio in ratios}, [ratio._asdict() for ratio in ratios]
        write_json(OUT.value, jsonable(values | {"details": details} | setup))
    rows = [
        [
            x.name,
            *(Number(y, scale=1, digits=4) for y in x[1:3]),
            Number(x.value, scale=1, digits=2),
            str(x.target or ""),
            x.remark,
        ]
        for x in ratios
    ]
    print(
        as_text(
            [Table("ratios", "Seconds, and the peer's over ours", ["", "peer", "ours", "ratio", "target", ""], rows)]
        )
    )


if __name__ == "__main__":
    main()
