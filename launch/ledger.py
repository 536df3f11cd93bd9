"""Lists every look at a dataset's test split, or declares looks that were made without floorjax.

floorjax ledger --data=DATA
floorjax ledger --data=DATA --declare=9 --reason="loss comparison in our PyTorch code"
"""

from floorjax.launch.command import Command

command = Command(__doc__)
DATA = command.path("data", "A prepared dataset.")
DECLARE = command.number("declare", None, "How many earlier looks to add.", lowest=1)
REASON = command.text("reason", "made before floorjax", "What those looks were.")


@command.launcher
def main() -> None:
    from floorjax.base.tables import Table
    from floorjax.report.document import as_text
    from floorjax.store.ledger import declare, read_ledger
    from floorjax.store.prepared import PreparedDataset

    data = PreparedDataset(DATA.value)
    if DECLARE.value:
        declare(data, DECLARE.value, REASON.value)
    entries, columns = read_ledger(data.folder), ["time", "looks", "kind", "subject"]
    title = f"Looks at the test split: {sum(entry['looks'] for entry in entries)}"
    print(as_text([Table("ledger", title, columns, [[entry[column] for column in columns] for entry in entries])]))


if __name__ == "__main__":
    main()
