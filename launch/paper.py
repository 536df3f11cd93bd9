"""Renders the paper/ folder of a study, a comparison or a test again, with your names, models and columns.

floorjax paper --report=DIR --models=g_a,wearer_set --columns=third_party,difference --name=wearer_set=Ours

It reads only the figures that the report stored, so it trains nothing and is no look at the test split.
"""

from absl import flags

import floorjax
from floorjax.base.errors import FloorjaxError
from floorjax.launch.command import Command

command = Command(__doc__)
REPORT = command.path("report", "The folder of a study, a comparison or a test.")
MODELS = command.names("models", "", "The models to show, in order.")
COLUMNS = command.names("columns", "", "The main table's columns, in order; TABLE.COLUMN for another table's.")
CASES = command.names("cases", "", "Up to three cases for the strip.")
NAME = command.define(flags.DEFINE_multi_string, "name", [], "ID=TEXT renames a model or a column. Repeat it.")
OUT = command.path("out", "Another folder to write to, such as your paper's.", required=False)
LIST = command.switch("list", "Only list the models, columns and cases.")


@command.launcher
def main() -> None:
    from floorjax.report.paper.folder import read_source
    from floorjax.report.paper.style import choices

    if LIST.value:
        for kind, own in choices(read_source(REPORT.value)).items():
            print(f"{kind}s: {', '.join(own)}")
        return
    if wrong := [each for each in NAME.value if "=" not in each]:
        raise FloorjaxError(f"--name={wrong[0]} is not ID=TEXT")
    names = dict(each.split("=", 1) for each in NAME.value)
    print(*floorjax.paper(REPORT.value, MODELS.value, COLUMNS.value, CASES.value, names, OUT.value), sep="\n")


if __name__ == "__main__":
    main()
