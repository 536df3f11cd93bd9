"""Lists every look at a dataset's test recordings, or declares the looks that were made without floorjax.

floorjax ledger --data=DATA
floorjax ledger --data=DATA --declare=9 --reason="loss comparison in our PyTorch code"
floorjax ledger --data=DATA --declare=0
"""

from floorjax.launch.command import Command

command = Command(__doc__)
DATA = command.path("data", "A prepared dataset.")
DECLARE = command.number("declare", None, "How many earlier looks to add; 0 says that there were none.")
REASON = command.text("reason", "made before floorjax", "What those looks were.")


@command.launcher
def main() -> None:
    from floorjax.base.tables import Table
    from floorjax.evaluation.caveats import UNDECLARED
    from floorjax.report.document import as_text
    from floorjax.store.ledger import count_looks, declare, is_declared, looks_at
    from floorjax.store.prepared import PreparedDataset

    data = PreparedDataset(DATA.value)
    if DECLARE.value is not None:
        declare(data, DECLARE.value, REASON.value)
    entries, columns = looks_at(data), ["time", "looks", "kind", "subject"]
    title = f"Looks at the test split: {count_looks(entries)}"
    print(as_text([Table("ledger", title, columns, [[entry[column] for column in columns] for entry in entries])]))
    if data.names("test") and not is_declared(data, data.names("test"), entries):
        print(f"\n{UNDECLARED}")


if __name__ == "__main__":
    main()
