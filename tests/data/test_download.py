import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from asrkit.core.errors import AsrkitError
from asrkit.data import download
from asrkit.steps.download import locate_corpus


def tar(name="top/etc/mark", content=b"x" * 5000, link=None):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        if link:
            member.type, member.linkname, member.size = tarfile.SYMTYPE, link, 0
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


ARCHIVE = tar()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Describes a corpus whose mirrors are on a loopback server; returns that and the requests made."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path[1:])
            body = b"other" if self.path == "/wrong" else ARCHIVE
            self.send_response({"/missing": 404, "/busy": 503}.get(self.path, 200))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:20] if requests.count("flaky") == 1 else body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download.time, "sleep", lambda _: None)

    def describe(*paths):
        mirrors = [f"http://127.0.0.1:{server.server_port}/{path}" for path in paths]
        checksum = hashlib.sha256(ARCHIVE).hexdigest()
        text = f"archive: c.tar.gz\nmirrors: {mirrors}\nchecksum: sha256:{checksum}\nlandmark: etc/mark\n"
        (tmp_path / "corpus.yaml").write_text(text)
        return tmp_path / "corpus.yaml", requests

    yield describe
    server.shutdown()
    server.server_close()


def test_mirrors_in_order_with_retries(tmp_path, serve):
    description, requests = serve("missing", "wrong", "busy", "flaky", "never")
    for _ in range(2):
        assert (locate_corpus(description, tmp_path / "downloads", None) / "etc/mark").is_file()
        assert requests == ["missing", "wrong", "busy", "busy", "busy", "flaky", "flaky"]


def test_a_failed_download_names_the_ways_out(tmp_path, serve):
    with pytest.raises(
        AsrkitError, match=r"(?s)/missing: HTTP status 404.*/wrong: the checksum.*--corpus PATH.*--corpus sample"
    ):
        locate_corpus(serve("missing", "wrong")[0], tmp_path / "downloads", None)
    assert not list((tmp_path / "downloads").glob("*"))


def test_own_archives(tmp_path, serve):
    description, requests = serve("never")
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as bundle:
        bundle.writestr("etc/mark", "zip")
    assert (locate_corpus(description, tmp_path / "d", tmp_path / "c.zip") / "etc/mark").read_text() == "zip"
    for content in (b"first", b"and second"):
        (tmp_path / "c.tgz").write_bytes(tar(content=content))
        assert (locate_corpus(description, tmp_path / "d", tmp_path / "c.tgz") / "etc/mark").read_bytes() == content
    with pytest.raises(AsrkitError, match="does not hold this recipe's corpus"):
        locate_corpus(description, tmp_path / "d", description.with_name("d") / next((tmp_path / "d").glob("*/etc")))
    assert not requests


@pytest.mark.parametrize("content", [tar("../out"), tar("link", link="../out"), ARCHIVE[:-30], b"plain"])
def test_bad_archives_leave_nothing(tmp_path, content):
    (tmp_path / "a.tar.gz").write_bytes(content)
    with pytest.raises(AsrkitError):
        download.extract([tmp_path / "a.tar.gz"], tmp_path / "in/corpus")
    assert not list((tmp_path / "in").iterdir())
