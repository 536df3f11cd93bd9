import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "compiled")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
SHARED_MODELS = SHARED_DATA.with_name("models")
os.environ["FLOORJAX_MODELS"] = str(SHARED_MODELS)
QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"


@pytest.fixture(scope="session", autouse=True)
def no_real_ledger(tmp_path_factory):
    """For the fixtures that outlive a test."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def own_ledger(no_real_ledger, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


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
    from floorjax import prepare

    return prepare("simulated", tmp_path_factory.mktemp("simulated"), recordings=10, seconds=120)


@pytest.fixture
def copied(simulated, tmp_path):
    """A copy of that corpus, with a ledger of its own."""
    from floorjax import load_dataset

    return load_dataset(shutil.copytree(simulated.folder, tmp_path / "copied"))


@pytest.fixture(scope="session")
def tiny_omni(tmp_path_factory):
    pytest.importorskip("transformers", reason="the media extra is not installed")
    from tests.media import write_tiny_omni

    return write_tiny_omni(tmp_path_factory.mktemp("omni"))


@pytest.fixture(scope="session")
def models():
    """The detectors' weights. Without them a test skips, so that none is ever downloaded."""
    if not SHARED_MODELS.is_dir():
        pytest.skip(f"the detectors' weights are not in {SHARED_MODELS}")
    return SHARED_MODELS


@pytest.fixture(scope="session")
def grid(shared_data):
    from benchmarks.scenes import read_clip

    return [read_clip(path) for path in sorted((shared_data / "faces/grid").glob("*.mpg"))[:3]]


@pytest.fixture(scope="session")
def three_people(grid, models, tmp_path_factory):
    """A shaken video of 9 s in which three small faces take turns, and what is known of it."""
    from benchmarks.scenes import Camera, write_scene

    path = tmp_path_factory.mktemp("scene") / "three.mp4"
    return path, write_scene(path, grid, Camera(40, shake_px=3, blur=True), size=(480, 270))


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*QUIET.split(), "--disable-component-update", "--window-size=1400,900", loopback_only, *as_root):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started
