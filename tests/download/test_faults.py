import numpy as np
import pytest
import rasterio

from bornage.download import client, download
from bornage.errors import DownloadError, OutputError

FOUR_TILES = {"area": "0,0,2.8125,2.811", "zoom": 8, "rate": 1000}
LAST = "/xyz/8/129/127.png"
KEY = "s3cr3tK3yABCDEF"
NOISE = np.random.default_rng(0).integers(0, 255, (256, 256, 3), np.uint8)
BROKEN = {
    "error page": lambda server, body: (200, {}, b"<html><h1>Quota exceeded</h1></html>"),
    "empty": lambda server, body: (200, {}, b""),
    "cut PNG": lambda server, body: (200, {}, body[: len(body) // 2]),
    "cut JPEG": lambda server, body: (200, {}, server.encoded(NOISE, "JPEG")[:9000]),
    "cut JPEG with an end": lambda server, body: (
        200,
        {},
        server.encoded(NOISE, "JPEG")[:9000] + b"\xff\xd9",
    ),
    "cut connection": lambda server, body: (200, {"Content-Length": len(body) + 50}, body),
    "overload": lambda server, body: (503, {}, body),
}
ABSENT = {
    "404": lambda server: (404, {}, server.encoded(NOISE)),
    "204": lambda server: (204, {}, b""),
    "transparent": lambda server: (
        200,
        {},
        server.encoded(np.full((256, 256, 4), (255, 255, 255, 0), np.uint8)),
    ),
    "placeholder": lambda server: (200, {}, server.encoded(np.zeros((1, 1, 4), np.uint8))),
}


def pixels(folder):
    with rasterio.open(folder / "area.tif") as sheet:
        return sheet.read()


@pytest.mark.parametrize("fault", BROKEN.values(), ids=BROKEN)
def test_a_broken_tile_is_asked_for_again_and_never_used(server, tmp_path, fault):
    server.fault = lambda path, body: path == LAST and fault(server, body)
    with pytest.raises(DownloadError, match=r"\(3 tries\)"):
        download(server.xyz, tmp_path, retries=2, allow_missing=True, **FOUR_TILES)
    assert server.asked.count(LAST) == 3
    assert not list(tmp_path.rglob("*.tif"))

    server.asked.clear()
    server.fault = lambda path, body: len(server.asked) == 1 and fault(server, body)
    download(server.xyz, tmp_path, **FOUR_TILES)
    assert server.asked == [LAST, LAST]
    assert (pixels(tmp_path)[2:, 1:].reshape(2, -1).T == (99, 255)).all()


@pytest.mark.parametrize("fault", ABSENT.values(), ids=ABSENT)
def test_a_missing_tile_is_never_paper(server, tmp_path, fault):
    server.fault = lambda path, body: path == LAST and fault(server)
    with pytest.raises(DownloadError, match="lacks 1 of its 4 tiles"):
        download(server.xyz, tmp_path, **FOUR_TILES)
    assert not (tmp_path / "area.tif").exists()
    (received,) = download(server.xyz, tmp_path, allow_missing=True, **FOUR_TILES).received
    assert received.missing_tiles == 1
    assert not pixels(tmp_path)[:, 256:, 256:].any()
    assert pixels(tmp_path)[3, 256:, :256].all()


def test_white_tiles_are_counted_and_make_no_sheet_alone(server, tmp_path):
    white = (200, {}, server.encoded(np.full((256, 256, 3), 255, np.uint8)))
    server.fault = lambda path, body: path == LAST and white
    assert download(server.xyz, tmp_path / "a", **FOUR_TILES).received[0].white_tiles == 1
    server.fault = lambda path, body: white
    with pytest.raises(DownloadError, match="no picture there"):
        download(server.xyz, tmp_path / "b", **FOUR_TILES)
    server.fault = lambda path, body: None
    assert download(server.xyz, tmp_path / "b", **FOUR_TILES).received[0].white_tiles == 0


def test_tiles_of_another_size_are_not_stretched(server, tmp_path):
    with pytest.raises(DownloadError, match="256 × 256 px, not 512 × 512"):
        download(server.xyz, tmp_path, tile_size=512, **FOUR_TILES)


def test_the_rate_and_retry_after_are_kept(server, tmp_path):
    server.fault = lambda path, body: len(server.asked) == 1 and (429, {"Retry-After": 1}, b"")
    download(server.xyz, tmp_path, **{**FOUR_TILES, "rate": 5})
    assert server.times[1] - server.times[0] >= 1
    assert server.times[-1] - server.times[0] >= 1 + 3 / 5


def test_a_long_pause_ends_the_run(server, tmp_path):
    server.fault = lambda path, body: (429, {"Retry-After": 7200}, b"")
    with pytest.raises(DownloadError, match="pause of 120 minutes"):
        download(server.xyz, tmp_path, **FOUR_TILES)
    assert len(server.asked) == 1


def test_an_endless_answer_is_cut_off(server, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "LARGEST_BYTES", 100)
    with pytest.raises(DownloadError, match="more than the limit"):
        download(server.xyz, tmp_path, **FOUR_TILES)


def test_a_stopped_run_goes_on_and_trusts_no_damaged_tile(server, tmp_path):
    def stop(name, stage, share):
        if share > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download(server.xyz + "?token=old", tmp_path, progress=stop, **FOUR_TILES)
    first, *others = (path for path in tmp_path.rglob("*") if path.is_file())
    assert len(others) == 2
    first.write_bytes(first.read_bytes()[:100])
    download(server.xyz + "?token=new", tmp_path, **FOUR_TILES)
    assert len(server.asked) == 3 + 2
    assert not download(server.xyz, tmp_path, **FOUR_TILES).received[0].is_new
    assert len(server.asked) == 5


def test_another_file_of_that_name_is_replaced_only_on_request(server, tmp_path):
    download(server.xyz, tmp_path, **FOUR_TILES)
    with pytest.raises(OutputError, match="exists already"):
        download(server.xyz, tmp_path, **{**FOUR_TILES, "zoom": 7})
    assert pixels(tmp_path).shape == (4, 512, 512)
    download(server.xyz, tmp_path, overwrite=True, **{**FOUR_TILES, "zoom": 7})
    assert pixels(tmp_path).shape == (4, 256, 256)


def test_a_password_does_not_follow_a_redirect(server, start_server, tmp_path):
    other = start_server()
    server.fault = lambda path, body: (302, {"Location": other.url + path}, b"")
    download(server.xyz.replace("//", "//me:secret@"), tmp_path, **FOUR_TILES)
    assert set(server.logins) == {"Basic bWU6c2VjcmV0"}
    assert set(other.logins) == {None}


def test_a_refusal_is_told_in_the_servers_words_without_the_key(server, tmp_path):
    server.fault = lambda path, body: (400, {}, f"<Exception>No such layer for {KEY}</Exception>".encode())
    with pytest.raises(DownloadError, match='status 400: a page that says "No such layer for …"'):
        download(server.xyz.replace("//", f"//{KEY}@"), tmp_path, **FOUR_TILES)


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxy_is_used(server, start_server, tmp_path, monkeypatch, scheme):
    proxy = start_server()
    monkeypatch.setattr(client, "LOOPBACK", ())
    monkeypatch.setenv("http_proxy", proxy.url.replace("http://", scheme))
    monkeypatch.setenv("no_proxy", "")
    download(server.xyz, tmp_path, **FOUR_TILES)
    assert (proxy.asked[-1], server.asked) == (server.url + LAST, [])


def test_a_redirect_leads_to_no_file(server, tmp_path):
    (tile := tmp_path / "tile.png").write_bytes(server.encoded(NOISE))
    server.fault = lambda path, body: (302, {"Location": tile.as_uri()}, b"")
    with pytest.raises(DownloadError, match="must begin with http"):
        download(server.xyz, tmp_path, **FOUR_TILES)


def test_keys_reach_no_file_and_no_message(server, tmp_path, bornage):
    address = server.url.replace("//", f"//me:{KEY}@") + f"/{KEY}/xyz/{{z}}/{{x}}/{{y}}.png?key={KEY}"
    arguments = [
        "download",
        address,
        "-o",
        tmp_path,
        "--area",
        FOUR_TILES["area"],
        "--zoom",
        8,
        "--rate",
        1000,
    ]
    server.fault = lambda path, body: LAST in path and (200, {}, f"<p>No map at {path}</p>".encode())
    failed = bornage(*arguments, "--retries", 0, status=1)
    assert failed.stderr.count("\n") == 1
    assert "No map at" in failed.stderr
    names = [str(path) for path in tmp_path.rglob("*")]
    server.fault = lambda path, body: None
    done = bornage(*arguments)
    assert "Sheets downloaded: 1" in done.stdout
    assert KEY not in "".join([failed.stdout, failed.stderr, done.stdout, done.stderr, *names])
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())
