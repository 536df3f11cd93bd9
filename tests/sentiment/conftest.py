import pickle

import pytest

from floorjax.sentiment.planted import Planting, planted

SMALL = Planting(train=512, valid=160, test=40, positions=12, text_width=8, audio_width=16, vision_width=5)


@pytest.fixture
def documents():
    """A few aligned and unaligned clips, for a test to change."""
    return planted(SMALL.changed({"train": 12, "valid": 8, "test": 4}))


@pytest.fixture
def saved(tmp_path):
    def save(document, name="clips.pkl", protocol=4):
        (tmp_path / name).write_bytes(pickle.dumps(document, protocol))
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def small():
    return SMALL
