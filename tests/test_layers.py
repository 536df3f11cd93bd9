"""Each package imports only what it may. The sources are parsed, so imports inside functions count too."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A package may also import base, and whatever the packages listed for it may.
MAY_IMPORT = {
    "base": set(),
    "timeline": set(),
    "protocol": {"timeline"},
    "features": {"timeline"},
    "corpora": {"protocol", "features"},
    "extraction": {"features"},
    "store": {"protocol", "features"},
    "models": {"losses", "transforms", "protocol", "features"},
    "losses": {"models"},
    "transforms": {"models"},
    "training": {"transforms"},
    "input_pipeline": {"store", "models"},
    "stats": set(),
    "evaluation": {"store", "stats"},
    "ingest": {"corpora", "extraction", "input_pipeline", "stats"},
    "runs": {"ingest", "training", "evaluation"},
    "report": {"evaluation"},
    "scoring": {"runs", "report"},
    "studies": {"scoring"},
    **{area: {"scoring"} for area in ("annotation", "streaming", "sentiment")},
    "playback": {"streaming"},
}
LIBRARY_OWNERS = {"tensorflow": "store", "tensorflow_datasets": "store", "torch": "extraction"}


def allowed(package):
    reached = {package, "base"}
    while further := set().union(*(MAY_IMPORT[each] for each in reached)) - reached:
        reached |= further
    return reached


def violations(package, source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for top, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                if (
                    rest[0] not in allowed(package)
                    if top == "floorjax"
                    else LIBRARY_OWNERS.get(top, package) != package
                ):
                    yield ".".join([top, *rest])


def test_imports_follow_the_table():
    packages = {path: path.relative_to(ROOT).parts[1] for path in ROOT.glob("floorjax/*/**/*.py")}
    found = {path: list(violations(package, path.read_text())) for path, package in packages.items()}
    assert len(found) > 100 and not {path: names for path, names in found.items() if names}


def test_a_planted_import_is_found():
    source = "import torch\ndef f():\n    from floorjax import report\n    from floorjax.base import errors"
    assert list(violations("runs", source)) == ["torch", "floorjax.report"]
