import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("JAX_PLATFORMS", "cpu")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the real data is not in {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def ami_dev(shared_data):
    """The 18 dev meetings, by name."""
    from floorjax.corpora.ami import read_ami
    from floorjax.protocol.splits import named_split

    dev = [name for name, split in named_split("ami").items() if split == "dev"]
    return {meeting.name: meeting for meeting in read_ami(shared_data / "ami_annotations.zip", dev).recordings}


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A small prepared corpus. Tests that score its test split, or add to it, copy it first."""
    from floorjax.corpora.simulator import Simulation
    from floorjax.protocol.settings import Protocol
    from floorjax.runs.sources import prepare_simulated

    return prepare_simulated(Simulation(recordings=10, seconds=120), tmp_path_factory.mktemp("simulated"), Protocol())


@pytest.fixture(scope="session")
def tiny_omni(tmp_path_factory):
    pytest.importorskip("transformers", reason="the media extra is not installed")
    from tests.media import write_tiny_omni

    return write_tiny_omni(tmp_path_factory.mktemp("omni"))
