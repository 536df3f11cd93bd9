"""Times floorjax beside its peers, checks that both compute the same, and writes each peer's time over ours.

make bench OUT=FILE.json
make bench FLAGS="--only=dense,bootstrap --percent=20"
"""

import os
import platform
import tempfile
from pathlib import Path

from floorjax.launch.command import Command
from floorjax.launch.process import configure_training

command = Command(__doc__)
OUT = command.path("out", "The JSON file to write.")
ONLY = command.names("only", None, "Some of dense, miniroad, full_width, bootstrap, sentiment and ami.")
PERCENT = command.number("percent", 100, "Of the stated sizes, for a quick look.", lowest=1)
AMI = command.path("ami", "AMI's zip. By default the tests' copy if there is one, or else a download.", required=False)
TESTS_COPY = Path("../shared/data/ami_annotations.zip")


@command.launcher
def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs some of a GPU too
    import jax
    import torch

    from benchmarks import dense, miniroad, scoring, sentiment
    from floorjax.base.download import cached_download
    from floorjax.base.errors import FloorjaxError, listed
    from floorjax.base.progress import note
    from floorjax.base.tables import Number, Table
    from floorjax.base.writing import write_json
    from floorjax.corpora import ami
    from floorjax.report.document import as_text
    from floorjax.report.summary import jsonable
    from floorjax.training.devices import announce_devices

    def source() -> Path:
        return TESTS_COPY if TESTS_COPY.exists() else cached_download(ami.URL, ami.SHA256)

    benchmarks = {
        "ami": lambda *given: scoring.ami_events(*given, AMI.value or source()),
        "dense": dense.run,
        "miniroad": lambda *given: miniroad.time_to_score(*given, AMI.value or source()),
        "full_width": miniroad.full_width,
        "bootstrap": scoring.bootstrap,
        "sentiment": sentiment.run,
    }
    if unknown := set(ONLY.value or ()) - set(benchmarks):
        raise FloorjaxError(f"--only: {listed(unknown)} is not among {listed(benchmarks)}")
    configure_training(cpu=False)
    announce_devices()
    ratios = []
    for name in ONLY.value or benchmarks:
        note(f"timing {name}")
        with tempfile.TemporaryDirectory() as folder:
            ratios += benchmarks[name](Path(folder), PERCENT.value / 100)
    machine = {"device": jax.devices()[0].device_kind, "cores": os.cpu_count(), "system": platform.platform()}
    details = {"details": [ratio._asdict() for ratio in ratios], "percent": PERCENT.value, "machine": machine}
    details |= {"versions": {"jax": jax.__version__, "torch": torch.__version__}}
    write_json(OUT.value, jsonable({ratio.name: ratio.value for ratio in ratios} | details))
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
