"""Reads a corpus into a prepared dataset, and prints its count tables.

    floorjax prepare --corpus=ami [--source=ZIP_OR_FOLDER] --out=DATA
    floorjax prepare --corpus=simulated --world=person --seed=0 --out=DATA

Protocol settings (--protocol.bridge_below_ms=300) and simulator settings (--recordings=40) are flags too.
"""

from floorjax.launch.command import Command

command = Command(__doc__, takes_overrides=True)
CORPORA = ["ami", "easycom", "ego4d", "rttm", "egospeak", "simulated"]
CORPUS = command.choice("corpus", None, CORPORA, "The layout of the source.", required=True)
SOURCE = command.path("source", "The corpus's file or folder. AMI is downloaded without one.", required=False)
OUT = command.path("out", "A new folder for the prepared dataset.")


@command.launcher
def main() -> None:
    from floorjax.evaluation.labels import data_labels
    from floorjax.protocol.splits import SPLITS
    from floorjax.report.counts import count_tables
    from floorjax.report.document import as_text, write_report
    from floorjax.runs.sources import PrepareOptions, prepare_source

    data = prepare_source(CORPUS.value, SOURCE.value, OUT.value, PrepareOptions().changed(command.overrides))
    tables = count_tables(data, {split: data.names(split) for split in SPLITS if data.names(split)}, "pre")
    print(as_text(tables), end="\n\n")
    print(write_report(data.folder / "counts", f"Counts: {CORPUS.value}", data_labels(data), tables))


if __name__ == "__main__":
    main()
