import sys

import pytest

from floorjax.base.code_digest import hash_code
from floorjax.base.python_files import import_file

SCRIPT = """
import flax.linen as nn
SCALE, unrelated = 2, 1
class Block(nn.Module):
    def __call__(self, x, shift=1):
        return x + shift
class Base(nn.Module):
    def twice(self, x):
        return x * SCALE
class Trunk(Base):
    dilations: tuple = (1, 2, 4)
    @nn.compact
    def __call__(self, x):
        return [Block()(self.twice(x.unrelated)) for _ in self.dilations]
"""


def digest(script):
    names = {"__name__": __name__}
    exec(script, names)
    return hash_code(names["Trunk"])


@pytest.mark.parametrize("edit", [("2, 1", "3, 1"), ("shift=1", "shift=2"), ("x + s", "x - s"), ("2, 4)", "3, 9)")])
def test_a_scripts_digest_covers_what_the_part_uses_and_nothing_else(edit):
    assert digest(SCRIPT) == digest(SCRIPT.replace("2, 1", "2, 5") + "\nmore = 1") != digest(SCRIPT.replace(*edit))


def test_a_restored_file_runs_again_and_an_unchanged_one_does_not(tmp_path, capsys):
    for version in (1, 1, 2, 1):
        (tmp_path / "mine.py").write_text(f"print({version})")
        import_file(tmp_path / "mine.py")
    assert capsys.readouterr().out.split() == ["1", "2", "1"]


def test_each_file_gets_its_own_neighbours(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "layers.py").write_text(f"NAME = {name!r}")
        (tmp_path / name / "mine.py").write_text("from layers import NAME")
        assert name == import_file(tmp_path / name / "mine.py").NAME
    assert "layers" not in sys.modules
