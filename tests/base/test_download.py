import functools
import hashlib
import http.server
import threading

import pytest

from floorjax.base.download import cached_download
from floorjax.base.errors import FloorjaxError
from floorjax.extraction.cues.weights import Weights, weights_path

DIGEST = hashlib.sha256(b"corpus").hexdigest()


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    (tmp_path / "a.zip").write_bytes(b"corpus")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_file_is_fetched_once(served, tmp_path):
    path = cached_download(f"{served}/a.zip", DIGEST)
    (tmp_path / "a.zip").unlink()
    assert cached_download(f"{served}/a.zip", DIGEST) == path
    assert path.read_bytes() == b"corpus"


@pytest.mark.parametrize(("name", "digest", "cause"), [("a.zip", "0" * 64, "SHA-256"), ("b.zip", DIGEST, "404")])
def test_a_wrong_or_missing_file_is_not_kept(served, tmp_path, name, digest, cause):
    with pytest.raises(FloorjaxError, match=cause):
        cached_download(f"{served}/{name}", digest)
    assert not list((tmp_path / "cache" / "floorjax").iterdir())


def test_weights_are_fetched_into_their_folder_and_a_damaged_file_is_left_alone(served, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOORJAX_MODELS", str(tmp_path / "models"))
    with pytest.raises(FloorjaxError, match=r"b\.zip: is absent, and .* cannot be downloaded .*FLOORJAX_MODELS.*404"):
        weights_path(Weights(f"{served}/b.zip", DIGEST))
    path = weights_path(Weights(f"{served}/a.zip", DIGEST))
    assert path == tmp_path / "models/a.zip" and path.read_bytes() == b"corpus"
    path.write_bytes(b"corp")
    with pytest.raises(FloorjaxError, match=r"a\.zip: is damaged"):
        weights_path(Weights(f"{served}/a.zip", DIGEST))
    assert path.read_bytes() == b"corp"
