"""Derives random events again by brute force, and draws their timelines for a person to check.

floorjax audit --data=DATA --out=DIR
"""

from floorjax.launch.command import Command

command = Command(__doc__)
DATA = command.path("data", "A prepared dataset.")
SPLIT = command.names("split", "all", "train, dev, test, all, or names of recordings.")
SAMPLE = command.number("sample", 100, "How many events to check, at least.", lowest=100)
SEED = command.number("seed", 0, "Picks the events.")
OUT = command.path("out", "A new folder for the report.")


@command.launcher
def main() -> None:
    from floorjax.base.locks import lock_output_dir
    from floorjax.scoring.audit import audit
    from floorjax.store.prepared import PreparedDataset

    data = PreparedDataset(DATA.value)
    names = data.select(SPLIT.value)
    job = {"kind": "audit", "data": data.fingerprint, "recordings": names, "sample": SAMPLE.value, "seed": SEED.value}
    with lock_output_dir(OUT.value, job):
        checked = audit(data, names, OUT.value, SEED.value, SAMPLE.value)
    print(f"{checked} events agree with brute force under both timings.\n{OUT.value / 'report.html'}")


if __name__ == "__main__":
    main()
