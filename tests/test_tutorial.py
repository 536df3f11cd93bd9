"""Runs the tutorial's code as it stands, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"


def write_tutorial(folder):
    """Its files, and one script with all of its other blocks in order."""
    script = ["import shlex, subprocess"]
    for language, code in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if named := re.match(r"# (\w+\.py)\n", code):
            (folder / named[1]).write_text(code)
        elif language == "sh":
            script += [f"subprocess.run(shlex.split({line!r}), check=True)" for line in code.splitlines()]
        else:
            script.append(code)
    (folder / "tutorial.py").write_text("\n".join(script))


def test_the_tutorial_runs(tmp_path):
    write_tutorial(tmp_path)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "tutorial.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "is refused: it looks ahead" in done.stdout and not (tmp_path / "runs/leaky").exists()
    assert "Locked test" in done.stdout and re.search(r"model +conv +gru\nseed *\n0 .*\n1 .*\n2 ", done.stdout)
