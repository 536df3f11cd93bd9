import socket

import pytest

from floorjax.annotation.review.media import Media
from floorjax.annotation.review.server import create_app
from floorjax.annotation.store import open_store
from floorjax.timeline.recording import MediaFile
from tests.annotation.support import PAUSE, annotate, confirmed_labels, dinner, mined, open_session, prepared, screen_of
from tests.helpers import refusal


@pytest.fixture
def client(store):
    """Flask's test client calls the app in this process, and opens no socket."""
    with open_session(store) as session:
        yield create_app(session, "key", Media(session.store, None)).test_client()


@pytest.fixture
def decision(store):
    with open_session(store) as session:
        seen = screen_of(session, PAUSE)["seen"]
    return {"session": "ann in review mode", "subject": PAUSE, "seen": seen, "subtype": "not_a_turn"}


@pytest.mark.parametrize("host", ["127.0.0.1:8750", "localhost:50123", "[::1]:9", "localhost"])
def test_any_local_port_will_do(client, store, decision, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert client.post("/key/api/decide", json=decision, headers=headers).json["done"] == 1
    assert PAUSE in confirmed_labels(store)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.invalid:8750"},
        {"Host": "localhost.site.invalid", "Origin": "http://localhost.site.invalid"},
        {"Origin": "http://site.invalid"},
        {"Origin": "http://localhost:8888"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_other_sites_can_neither_read_nor_write(client, store, decision, headers):
    assert client.get("/key/api/at/0", headers=headers).status_code == 403
    assert client.post("/key/api/decide", json=decision, headers=headers).status_code == 403
    assert not confirmed_labels(store)


@pytest.mark.parametrize("prefix", ["", "/ke", "/keys", "/kéy"])
def test_nothing_is_served_without_the_token(client, store, decision, prefix):
    replies = [client.get(f"{prefix}/{path}") for path in ("", "review.js", "api/at/0", "media/dinner/0")]
    for reply in (*replies, client.post(f"{prefix}/api/decide", json=decision)):
        assert reply.status_code == 403 and "key" not in reply.text
    assert not confirmed_labels(store)


def test_the_address_may_be_a_link_on_any_site_or_be_typed_without_its_last_slash(client):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    with client.get("/key/", headers=headers) as linked, client.get("/key", follow_redirects=True) as typed:
        assert linked.status_code == typed.status_code == 200


def test_bad_requests_change_nothing(client, store, decision):
    assert client.post("/key/api/decide", data=decision).status_code == 415
    assert "subject" in client.post("/key/api/decide", json={"session": "x"}).json["error"]
    assert client.get("/key/store.py").status_code == client.get("/key/media/dinner/0").status_code == 404
    assert not confirmed_labels(store)
    with client.get("/key/") as page:
        assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_only_the_recording_s_own_media_is_served(tmp_path):
    folder = tmp_path / "media"
    folder.mkdir()
    for path in (folder / "a.wav", folder / "lunch.mp4", folder / "lunch.txt", tmp_path / "outside.wav"):
        path.write_bytes(b"0123456789")
    files = [("a.wav", 0, 10_000), ("absent.wav", 10_000, 15_000), ("../outside.wav", 15_000, 20_000)]
    talks = dinner(media=tuple(MediaFile("audio", *file) for file in files)), dinner("lunch")
    annotate("mine", tmp_path / "store", data=prepared(tmp_path / "data", *talks).folder)
    with open_session(tmp_path / "store") as session:
        client = create_app(session, "key", Media(session.store, folder)).test_client()
        assert client.get("/key/api/at/0").json["media"] == {"audio": [{"index": 0, "start": 0, "end": 10_000}]}
        assert list(client.get("/key/api/at/10").json["media"]) == ["video"]
        with client.get("/key/media/dinner/0", headers={"Range": "bytes=2-4"}) as part:
            assert part.data == b"234"
        assert client.get("/key/media/dinner/1").status_code == client.get("/key/media/lunch/1").status_code == 404
        (tmp_path / "outside.wav").rename(folder / "outside.wav")
        assert [file.path for file in Media(session.store, folder).files("dinner")] == ["a.wav", "outside.wav"]


@pytest.mark.parametrize(
    ("names", "played", "why_not"),
    [
        (
            ["a/IS1008a.Mix-Headset.wav", "IS1008a.Headset-0.wav", "IS1008a.Mix-Lapel.wav"],
            ["a/IS1008a.Mix-Headset.wav"],
            "",
        ),
        (["IS1008a.Mix-Headset.wav", "IS1008a.WAV", "IS1008a.Corner.mp4"], ["IS1008a.WAV", "IS1008a.Corner.mp4"], ""),
        (["IS1008a.Headset-0.wav", "IS1008a.Headset-1.wav"], [], "Any of IS1008a.Headset-0.wav, IS1008a.Headset-1.wav"),
        (["IS1008a.Headset-0.wav", "IS1008a.mix-lapel.wav"], ["IS1008a.mix-lapel.wav"], ""),
        (["IS1008ab.wav", "IS1008a.b.wav", "IS1008a.txt"], [], "has no file like IS1008a.wav"),
    ],
)
def test_media_is_found_by_name_or_its_absence_is_explained(tmp_path, names, played, why_not):
    store = mined(tmp_path, dinner("IS1008a"), dinner("IS1008a.b"))
    for name in names:
        (tmp_path / "media" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "media" / name).write_bytes(b"sound")
    with open_store(store) as opened:
        media = Media(opened, tmp_path / "media")
    assert [file.path for file in media.files("IS1008a")] == played
    for note in (media.missing(["IS1008a"]), media.clip("IS1008a", (0, 1000))["no_media"]):
        assert why_not in note if why_not else note is None


def test_a_port_in_use_is_named(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in refusal("annotate", "review", store=store, reviewer="ann", port=port)
