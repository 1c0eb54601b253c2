"""Stores at an address, against a server on loopback that delays and fails."""

import gzip
import hashlib
import hmac
import json
import re
import shutil
import ssl
import subprocess
import threading
import time
from collections import Counter

import numpy as np
import pytest
import zarr

import instruments
from format_tools import assert_reads, assert_voxel_size, volume
from serving import Server

DATA = volume((8, 32, 48))
KEY, SECRET, TOKEN = "AKIDOFTHETEST", "secret/of+the-test", "token-of-the-test"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """No setting of the user's applies, and s3:// leads to this server alone."""
    made = Server(tmp_path)
    made.start()
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "PROFILE", "REGION", "DEFAULT_REGION"):
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", made.address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("VOXMILL_HTTP_RETRIES", "2")
    yield made
    made.stop()


def store(path, sharded=False, data=DATA):
    layout = {"shards": (8, 16, 48)} if sharded else {"zarr_format": 2}
    zarr.create_array(path, data=data, chunks=(4, 8, 16), **layout)


def fetched(voxmill, tmp_path, address, *options, **settings):
    voxmill("convert", address, "out.npy", "--force", *options, **settings)
    return np.load(tmp_path / "out.npy")


def is_chunk(request):
    return re.search(r"/[0-9.]+$", request.path)


@pytest.mark.parametrize("sharded", [False, True])
def test_boxes_and_absent_chunks(cpu, server, tmp_path, sharded):
    data = DATA.copy()
    data[:, :24] = 0
    store(tmp_path / "a b.zarr", sharded, data)
    assert_reads(cpu, f"{server.address}/a b.zarr/", data)


def test_an_ome_image_its_levels_and_n5(vx, voxmill, server, tmp_path):
    np.save(tmp_path / "a.npy", DATA)
    voxmill("convert", "a.npy", "a.zarr", "--voxel-size", "1,1,4um", "--pyramid", 2, "--shard", "auto")
    assert_voxel_size(voxmill, f"{server.address}/a.zarr/1", [2, 2, 4], "um")
    np.testing.assert_array_equal(vx.Volume(f"{server.address}/a.zarr").read(), DATA)
    for name, contents in instruments.n5(DATA, (8, 20, 20)).items():
        (tmp_path / "a.n5" / "s0" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "a.n5" / "s0" / name).write_bytes(contents)
    (tmp_path / "a.n5" / "attributes.json").write_text('{"n5": "2.0.0"}')
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, f"{server.address}/a.n5"), DATA)


def test_nested_chunks_that_the_metadata_does_not_declare(voxmill, server, tmp_path):
    nested = {"name": "v2", "separator": "/"}
    zarr.create_array(tmp_path / "a.zarr", data=DATA, chunks=(4, 8, 16), zarr_format=2, chunk_key_encoding=nested)
    metadata = json.loads((tmp_path / "a.zarr" / ".zarray").read_text())
    del metadata["dimension_separator"]
    (tmp_path / "a.zarr" / ".zarray").write_text(json.dumps(metadata))
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, f"{server.address}/a.zarr"), DATA)


def test_a_part_takes_only_its_ranges(voxmill, server, tmp_path):
    store(tmp_path / "a.zarr", sharded=True)
    part = fetched(voxmill, tmp_path, f"{server.address}/a.zarr", "--region", "0:20,0:8,0:4")
    np.testing.assert_array_equal(part, DATA[:4, :8, :20])
    ranges = [span for path, span in server.requests if "/c/" in path]
    assert len(ranges) == 3  # the index, and two chunks
    assert all(ranges)


@pytest.mark.parametrize("writer", ["zarr", "voxmill"])
def test_chunks_that_adjoin_in_a_shard_come_together(cpu, voxmill, server, tmp_path, writer):
    data = volume((21, 50, 70))
    data[4:9, 10:30, 20:] = 0
    np.save(tmp_path / "a.npy", data)
    if writer == "zarr":
        zarr.create_array(tmp_path / "a.zarr", data=data, chunks=(2, 4, 4), shards=(8, 32, 32))
    else:
        voxmill("convert", "a.npy", "a.zarr", "--chunk", "4,4,2", "--shard", "24,20,12")
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, f"{server.address}/a.zarr"), data)
    assert len(server.requests) < 11 * 13 * 18 / 3
    assert_reads(cpu, f"{server.address}/a.zarr", data)


def test_chunks_are_asked_for_at_once(voxmill, server, tmp_path):
    store(tmp_path / "a.zarr")
    together = threading.Barrier(24, timeout=15)
    server.interfere = lambda request: is_chunk(request) and together.wait() < 0
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, f"{server.address}/a.zarr", "--threads", 1), DATA)


def test_a_server_may_ignore_ranges(voxmill, server, tmp_path):
    store(tmp_path / "a.zarr", sharded=True)
    server.interfere = lambda request: request.headers.__delitem__("Range")
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, f"{server.address}/a.zarr"), DATA)


def test_a_server_may_send_files_gzipped(voxmill, server, tmp_path):
    store(tmp_path / "a.zarr")

    def send_packed(request):
        path = tmp_path / request.path[1:]
        return path.exists() and [request.answer(200, gzip.compress(path.read_bytes()), {"Content-Encoding": "gzip"})]

    server.interfere = send_packed
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, f"{server.address}/a.zarr"), DATA)


def hang_up(request):
    request.close_connection = True


def break_off(request):
    request.answer(200, b"half", {"Content-Length": "8"})
    hang_up(request)


FAULTS = {
    "status 503": lambda request: request.answer(503),
    "status 429": lambda request: request.answer(429),
    "in 3 tries": hang_up,
    "tries: ": break_off,
    "timed out": lambda request: (time.sleep(2.5), hang_up(request)),
    "another part": lambda request: request.answer(206, b"else", {"Content-Range": "bytes 1-4/9999"}),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_tried_again_and_then_is_an_error(voxmill, server, tmp_path, words):
    store(tmp_path / "a.zarr", sharded=True)
    address, seen, quick = (
        f"{server.address}/a.zarr",
        Counter(),
        {"VOXMILL_HTTP_TIMEOUT": "0.9" if words == "timed out" else "20"},
    )

    def fail(request, times):
        seen[request.path] += 1
        return request.path.endswith("c/0/1/0") and seen[request.path] <= times and [FAULTS[words](request)]

    server.interfere = lambda request: fail(request, 1)
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, address, env=quick), DATA)
    seen.clear()
    server.interfere = lambda request: fail(request, 99)
    said = voxmill("convert", address, "bad.npy", status=3, env=quick).stderr
    assert words in said
    assert "a.zarr/c/0/1/0" in said
    assert 3 <= seen["/a.zarr/c/0/1/0"] <= 6  # libcurl itself repeats a request on a connection that was idle
    assert not (tmp_path / "bad.npy").exists()


@pytest.mark.parametrize(
    ("status", "body"), [(403, b""), (410, b""), (204, b""), (200, b""), (200, b"<html>Sign in</html>")]
)
def test_only_404_is_an_absent_chunk(voxmill, server, tmp_path, status, body):
    store(tmp_path / "a.zarr")
    server.interfere = lambda request: request.path.endswith("1.1.1") and [request.answer(status, body)]
    assert "a.zarr/1.1.1" in voxmill("convert", f"{server.address}/a.zarr", "bad.npy", status=3).stderr


def test_what_is_no_store_is_named(voxmill, server):
    assert "404" in voxmill("info", f"{server.address}/none.zarr", status=3).stderr
    server.interfere = lambda request: [request.answer(403)]
    assert "AWS_ACCESS_KEY_ID" in voxmill("info", "s3://bucket/a.zarr", status=3).stderr
    assert "cannot be an address" in voxmill("phantom", f"{server.address}/a.zarr", status=2).stderr


def is_signed(request, region):
    """By AWS's definition of its signature, version 4."""
    stated = re.fullmatch(
        r"\S+ Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)", request.headers.get("Authorization", "")
    )
    if not stated or stated[1] != KEY or stated[2].split("/")[1:3] != [region, "s3"]:
        return False
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in stated[3].split(";"))
    canonical = "\n".join(["GET", request.path, "", headers, stated[3], request.headers["x-amz-content-sha256"]])
    text = "\n".join(
        ["AWS4-HMAC-SHA256", request.headers["x-amz-date"], stated[2], hashlib.sha256(canonical.encode()).hexdigest()]
    )
    key = f"AWS4{SECRET}".encode()
    for part in (*stated[2].split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == stated[4] and request.headers["x-amz-security-token"] == TOKEN


@pytest.mark.parametrize("source", ["variables", "profile"])
def test_s3_is_signed_for_the_bucket_s_region_and_credentials_stay_unsaid(voxmill, server, tmp_path, source):
    store(tmp_path / "bucket" / "a b+c.zarr", sharded=True)
    (tmp_path / ".aws").mkdir()
    lines = f"aws_access_key_id = {KEY}\r\naws_secret_access_key={SECRET}\r\naws_session_token = {TOKEN}\r\n"
    (tmp_path / ".aws" / "credentials").write_text(
        f"[default]\naws_access_key_id = X\naws_secret_access_key = Y\n[lab]\n{lines}", newline=""
    )
    variables = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": TOKEN}
    env = variables if source == "variables" else {"AWS_PROFILE": "lab"}
    refusal = (403, f"{KEY} {TOKEN}".encode(), {"x-amz-bucket-region": "eu-west-2"})
    server.interfere = lambda request: not is_signed(request, "eu-west-2") and [request.answer(*refusal)]
    address = "s3://bucket/a b+c.zarr"
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, address, "--report", "report.json", env=env), DATA)
    said = voxmill("info", address, status=3, env=variables | {"AWS_SECRET_ACCESS_KEY": SECRET + "x"}).stderr
    assert "403" in said
    assert not re.search(f"{KEY}|secret/|{TOKEN}", said + (tmp_path / "report.json").read_text())


def test_a_password_comes_from_netrc_and_never_from_the_address(voxmill, server, tmp_path):
    store(tmp_path / "a.zarr")
    server.interfere = lambda request: (
        request.headers["Authorization"] != "Basic bWU6aGlkZGVu" and [request.answer(401)]
    )
    for address in (server.address.replace("//", "//me:hidden@") + "/a.zarr", f"{server.address}/a.zarr?key=hidden"):
        for words in (("info", address), ("convert", address, "a.tif"), ("run", address, "a.tif", "gaussian sigma=1")):
            done = voxmill(*words, status=2)
            assert "hidden" not in done.stdout + done.stderr
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password hidden\n")
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, f"{server.address}/a.zarr"), DATA)


@pytest.mark.linux
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_is_checked(voxmill, tmp_path):
    store(tmp_path / "a.zarr")
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out own.pem -subj /CN=test"
    )
    subprocess.run(
        ["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    server, context = Server(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.start()
    address, direct = server.address.replace("http", "https") + "/a.zarr", {"no_proxy": "127.0.0.1"}
    assert "certificate" in voxmill("info", address, status=3, env=direct).stderr
    np.testing.assert_array_equal(fetched(voxmill, tmp_path, address, env=direct | {"CURL_CA_BUNDLE": "own.pem"}), DATA)
    server.stop()
