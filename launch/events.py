"""Lists every response and yield anchor as CSV or as tiers, and prints the count tables.

floorjax events --data=DATA --split=dev --timing=pre --out=FILE.csv
floorjax events --data=DATA --split=dev --format=elan --out=DIR
"""

from floorjax.launch.command import Command
from floorjax.timeline.tiers import TIER_SUFFIXES, tier_format_of

command = Command(__doc__)
DATA = command.path("data", "A prepared dataset.")
SPLIT = command.names("split", "all", "train, dev, test, all, or names of recordings.")
TIMING = command.choice("timing", "pre", ["pre", "post"], "Decide before the boundary, or 200 ms later.")
FORMAT = command.choice("format", None, ["csv", *TIER_SUFFIXES], "By default, by the suffix of --out, or else csv.")
OUT = command.path("out", "The file to write or, for tiers, a folder with a file for each recording.")
OVERWRITE = command.switch("overwrite", "Replace a file that has other content.")


@command.launcher
def main() -> None:
    from floorjax.base.writing import csv_text, write_user_file
    from floorjax.protocol.events import CSV_COLUMNS, Event
    from floorjax.report.counts import count_tables
    from floorjax.report.document import as_text
    from floorjax.store.prepared import PreparedDataset

    data = PreparedDataset(DATA.value)
    events: list[Event] = []
    names = data.select(SPLIT.value)
    tables = count_tables(data, {",".join(SPLIT.value): names}, TIMING.value, events)
    if (tier_format := FORMAT.value or tier_format_of(OUT.value)) in TIER_SUFFIXES:
        from floorjax.corpora.tier_writing import write_sheets
        from floorjax.scoring.event_tiers import event_sheets

        write_sheets(OUT.value, str(tier_format), event_sheets(data, names, events), OVERWRITE.value)
    else:
        rows = (event[: len(CSV_COLUMNS)] for event in events)
        write_user_file(OUT.value, csv_text(CSV_COLUMNS, rows), OVERWRITE.value)
    print(as_text(tables), end="\n\n")
    print(OUT.value)


if __name__ == "__main__":
    main()
