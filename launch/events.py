"""Lists every response and yield anchor as CSV, and prints the count tables.

floorjax events --data=DATA --split=dev --timing=pre --out=FILE.csv
"""

from floorjax.launch.command import Command

command = Command(__doc__)
DATA = command.path("data", "A prepared dataset.")
SPLIT = command.names("split", "all", "train, dev, test, all, or names of recordings.")
TIMING = command.choice("timing", "pre", ["pre", "post"], "Decide before the boundary, or 200 ms later.")
OUT = command.path("out", "The CSV file to write.")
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
    tables = count_tables(data, {",".join(SPLIT.value): data.select(SPLIT.value)}, TIMING.value, events)
    write_user_file(OUT.value, csv_text(CSV_COLUMNS, (event[: len(CSV_COLUMNS)] for event in events)), OVERWRITE.value)
    print(as_text(tables), end="\n\n")
    print(OUT.value)


if __name__ == "__main__":
    main()
