"""Adds precomputed features to a prepared dataset as a named stream, or replaces its dense targets.

    floorjax features --data=DATA --name=state --source=DIR --context_ms=8000 --privileged=no
    floorjax features --data=DATA --name=tracks --boxes=faces
    floorjax features --data=DATA --targets=DIR

DIR holds <recording>.npy or .npz at 5 rows a second. With only --data, it lists the dataset's streams.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from floorjax.base.errors import FloorjaxError
from floorjax.launch.command import Command

if TYPE_CHECKING:
    from floorjax.features.imported import Declaration
    from floorjax.report.document import Part


class ImportFlags:
    """The flags that `features` and `prepare` share. `folder_flag` names the one for the folder of features."""

    def __init__(self, command: Command, folder_flag: str) -> None:
        self.folder = command.path(folder_flag, "A folder of precomputed features.", required=False)
        self.valid = command.path(
            "valid", "A folder of (rows,) validity flags; by default valid/ in it.", required=False
        )
        self.targets = command.path("targets", "A folder of (rows, 3) targets to replace ours.", required=False)
        self.name = command.text("name", None, "The stream's name: state (default), audio, vision, tracks or your own.")
        self.declared = [
            command.text("privileged", None, "yes if made from speech, gaze or addressee annotations, else no."),
            command.number("context_ms", None, "How far back from its cutoff a row's inputs reach."),
            command.choice("cutoff", None, ["start", "end"], "A row reads up to its bin's end (default) or start."),
            command.choice("kind", None, ["layers", "tokens", "vector", "tracks"], "Needed for a name of your own."),
            command.names("shape", None, "One row's shape, such as 4,2048. Flat rows are split to it; others refused."),
            command.choice("dtype", None, ["float16", "bfloat16", "float32"], "As stored; by default the files' own."),
            command.text("origin", None, "What made the features. A run refuses features of another origin."),
        ]

    def declaration(self) -> "Declaration | None":
        """What the flags say of the features, checked; None if no folder is given."""
        from floorjax.base.settings import validated
        from floorjax.features.imported import Declaration

        given = {flag.name: flag.value for flag in self.declared if flag.value is not None}
        if not self.folder.value:
            if stray := [*given, *(["valid"] if self.valid.value else [])]:
                raise FloorjaxError(
                    f"--{stray[0]} describes a folder of features, but there is no --{self.folder.name}"
                )
            return None
        if "privileged" not in given:
            raise FloorjaxError(
                "say --privileged=yes if these features were made from annotations, else --privileged=no"
            )
        if "context_ms" not in given:
            raise FloorjaxError("say how far back each row's inputs reach, such as --context_ms=8000 for 8 s")
        return validated(Declaration, {"name": self.name.value or "state", **given}, "flags")

    def add_to(self, folder: Path) -> None:
        """Imports the features and targets into this dataset, and reports on them."""
        from floorjax.ingest.imports import import_features
        from floorjax.ingest.own_targets import replace_targets
        from floorjax.store.prepared import PreparedDataset

        if declared := self.declaration():
            table = import_features(PreparedDataset(folder), self.folder.value, declared, self.valid.value)
            _keep(folder, f"stream-{declared.name}", table)
        if self.targets.value:
            _keep(folder, "targets", replace_targets(PreparedDataset(folder), self.targets.value))


def _keep(folder: Path, name: str, part: "Part") -> None:
    from floorjax.report.document import as_text, write_report

    print(as_text([part]), write_report(folder / "imports" / name, f"Import: {name}", [], [part]), sep="\n\n")


command = Command(__doc__)
DATA = command.path("data", "A prepared dataset.")
IMPORT = ImportFlags(command, "source")
BOXES = command.choice("boxes", None, ["faces", "heads"], "Make person tracks from the geometry of these boxes.")
COMPARE_ONLY = command.switch("compare_only", "Report how far --targets differ from ours, and change nothing.")


@command.launcher
def main() -> None:
    from floorjax.ingest.imports import add_geometry, stream_table
    from floorjax.ingest.own_targets import compare_targets
    from floorjax.report.document import as_text
    from floorjax.store.prepared import PreparedDataset

    data, declared = PreparedDataset(DATA.value), IMPORT.declaration()
    if BOXES.value and declared:
        raise FloorjaxError("a stream comes from --source or from --boxes, not from both")
    if IMPORT.name.value and not (BOXES.value or declared):
        raise FloorjaxError(f"the stream {IMPORT.name.value} needs a --source or --boxes")
    if COMPARE_ONLY.value:
        if not IMPORT.targets.value or declared or BOXES.value:
            raise FloorjaxError("--compare_only goes with --targets alone")
        print(as_text([compare_targets(data, IMPORT.targets.value)]))
    elif BOXES.value or declared or IMPORT.targets.value:
        if BOXES.value:
            print(as_text([add_geometry(data, IMPORT.name.value or "tracks", BOXES.value)]))
        IMPORT.add_to(data.folder)
    else:
        print(as_text([stream_table(data)]))


if __name__ == "__main__":
    main()
