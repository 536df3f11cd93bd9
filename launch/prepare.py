"""Reads a corpus into a prepared dataset, and prints its count tables.

    floorjax prepare --corpus=ami [--source=ZIP_OR_FOLDER] --out=DATA
    floorjax prepare --corpus=easycom --source=ROOT --out=DATA [--features=DIR --context_ms=8000 --privileged=no]
    floorjax prepare --corpus=ego4d --source=ANNOTATIONS --out=DATA
    floorjax prepare --corpus=rttm --source=FILE_OR_FOLDER [--uem=FILE_OR_FOLDER] [--wearer=NAME] --out=DATA
    floorjax prepare --corpus=elan|textgrid --source=FILE_OR_FOLDER [--speakers=TIER,TIER] [--wearer=NAME] --out=DATA
    floorjax prepare --corpus=table --source=FILE_OR_FOLDER [--speaker_column=NAME] [--wearer=NAME] --out=DATA
    floorjax prepare --corpus=egospeak --source=ROOT [--data_info=FILE] [--dataset=KEY] --out=DATA
    floorjax prepare --corpus=simulated --world=person --seed=0 --out=DATA

Settings are flags too: the protocol's (--protocol.bridge_below_ms=300), the simulator's (--recordings=40) and
EasyCom's (--first_frame=0, --inclusive_end=false, --strip_px=203, --poses=false, --facing_degrees=25). --features and
--targets do what `floorjax features` does.

For files of turns: --speakers, --drop_speakers and --uem. For tiers, also --speaker_tier, --addressee_tiers,
--span_tier, --silence and --file_pattern. For tables, also --start_column and the like, --speaker_pattern,
--file_pattern, --unit and --decimal. docs/turns.md has them in full.
"""

from floorjax.corpora.registry import CORPORA
from floorjax.launch.command import Command
from floorjax.launch.features import ImportFlags

command = Command(__doc__, takes_overrides=True)
CORPUS = command.choice("corpus", None, list(CORPORA), "The layout of the source.", required=True)
SOURCE = command.path("source", "The corpus's file or folder. AMI is downloaded without one.", required=False)
SPLIT = command.text("split", "", "A split file, or easycom, easycom_fixed or easycom_publisher.")
OUT = command.path("out", "A new folder for the prepared dataset.")
IMPORT = ImportFlags(command, "features")


@command.launcher
def main() -> None:
    from floorjax.evaluation.caveats import data_caveats
    from floorjax.ingest.sources import prepare_source
    from floorjax.protocol.splits import SPLITS
    from floorjax.report.counts import count_tables
    from floorjax.report.document import as_text, write_report
    from floorjax.store.prepared import PreparedDataset

    IMPORT.declaration()  # a mistake in these flags should not wait for the corpus to be read
    prepare_source(CORPUS.value, SOURCE.value, OUT.value, SPLIT.value, command.overrides)
    IMPORT.add_to(OUT.value)
    data = PreparedDataset(OUT.value)
    tables = count_tables(data, {split: data.names(split) for split in SPLITS if data.names(split)}, "pre")
    print(as_text(tables), *data_caveats(data), sep="\n\n", end="\n\n")
    print(write_report(data.folder / "counts", f"Counts: {CORPUS.value}", data_caveats(data), tables))


if __name__ == "__main__":
    main()
