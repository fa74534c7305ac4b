"""Downloads, from a server on the loopback interface."""

import hashlib
import json
import re
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import urllib3

from svmbench.data import limits
from svmbench.data.catalogue import LIBSVM_SETS, OTHER_SETS, PublicSet
from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError

TABLE = b"x,y\n1.5,a\n2.5,a\n3.5,b\n4.5,b\n"
TINY = {"/binary/tiny": b"1 1:2\n-1 2:3\n", "/binary/tiny.t": b"1 1:4\n"}
VALUES = [[1.5], [2.5], [3.5], [4.5]]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        if path not in self.server.files:
            return self.send_error(404)
        content = self.server.files[path]
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        cut_short = len(self.server.requests) <= self.server.truncated_replies
        return self.wfile.write(content[:-6] if cut_short else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.cache = f"http://127.0.0.1:{server.server_port}", tmp_path / "the cache"
        server.files, server.requests, server.truncated_replies = {"/table.csv": TABLE}, [], 0
        server.status = 200
        monkeypatch.setitem(LIBSVM_SETS, "tiny", PublicSet("binary/tiny", "A. Author", 2, 2, 2, "binary/tiny.t", 1))
        monkeypatch.setenv("SVMBENCH_DATA", str(server.cache))
        monkeypatch.setenv("SVMBENCH_LIBSVM_URL", server.url)
        monkeypatch.setenv("SVMBENCH_OPENML_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def cached(server):
    return [path.name for path in server.cache.rglob("*") if path.is_file()]


def fetch(origin, **settings):
    return load_dataset(DatasetSpec(name=origin, **settings))


def test_a_url_is_downloaded_once_with_progress(server, capsys):
    for _ in range(2):
        dataset = fetch(f"{server.url}/table.csv", sha256=hashlib.sha256(TABLE).hexdigest().upper())
        assert dataset.numbers.tolist() == VALUES
    assert server.requests == ["/table.csv"]
    assert "100%" in capsys.readouterr().err


def test_a_truncated_reply_is_tried_again(server):
    server.truncated_replies = 2
    assert fetch(f"{server.url}/table.csv").numbers.tolist() == VALUES


@pytest.mark.parametrize(
    ("name", "truncated", "sha256", "cause"),
    [
        ("table.csv", 9, None, "cut short"),
        ("absent.csv", 0, None, "404"),
        ("page.csv", 0, None, "page.csv: the server sent a web page"),
        ("table.csv", 0, "0" * 64, "does not have the expected hash"),
    ],
)
def test_a_failed_download_is_explained_and_leaves_nothing(name, truncated, sha256, cause, server):
    server.truncated_replies, server.files["/page.csv"] = truncated, b"\n<!DOCTYPE html><p>Sign in, please"
    with pytest.raises(InputError, match=cause) as error:
        fetch(f"{server.url}/{name}?token=secret", sha256=sha256)
    assert "secret" not in str(error.value)
    assert not cached(server)


def test_a_download_past_the_limit_is_refused_at_once(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="more than 10 bytes"):
        fetch(f"{server.url}/table.csv")
    assert len(server.requests) == 1


def test_offline_the_error_says_which_file_to_put_where(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=f"{server.url}/binary/heart .*could not be reached") as error:
        fetch("libsvm:heart")
    Path(re.search(r"save it as (.*) \(", str(error.value))[1]).write_bytes(b"1 13:2\n-1 13:3\n" * 135)
    dataset = fetch("libsvm:heart")
    assert dataset.numbers[:, 12].tolist() == [2, 3] * 135
    assert "supplied copy of 'heart', which could not be compared with the original" in " ".join(dataset.summary.notes)


def test_a_libsvm_name_brings_its_test_file_and_credit(server):
    server.files = TINY
    dataset = fetch("libsvm:tiny")
    assert (dataset.numbers.tolist(), dataset.train_rows) == ([[2, 0], [0, 3], [4, 0]], 2)
    assert dataset.summary.credit.startswith("A. Author; LIBSVM collection")
    assert "supplied" not in " ".join(dataset.summary.notes)
    assert fetch("libsvm:binary/tiny").summary.rows == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tiny", b"1 1:2\n-1 2:3\n1 1:3\n", "3 training rows, but libsvm:tiny has 2"),
        ("tiny.t", b"1 1:4\n1 1:5\n", "2 test rows"),
        ("tiny", b"1 1:2\n-1 3:3\n", "3 features"),
        ("tiny", b"2 1:2\n-1 2:3\n", "3 classes"),
    ],
)
def test_a_wrong_download_is_discarded_but_a_supplied_file_is_not(name, content, message, server):
    server.files = TINY | {f"/binary/{name}": content}
    with pytest.raises(InputError, match=f"{message}.*discarded"):
        fetch("libsvm:tiny")
    assert name not in cached(server)
    (server.cache / "libsvm/binary" / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{message}.*Replace or delete"):
        fetch("libsvm:tiny")
    assert name in cached(server)


def test_a_web_page_in_the_cache_is_named(server):
    (server.cache / "libsvm/binary").mkdir(parents=True)
    (server.cache / "libsvm/binary/tiny").write_text("<html>")
    with pytest.raises(InputError, match="libsvm/binary/tiny is a web page"):
        fetch("libsvm:tiny")


def test_a_set_without_an_address_is_supplied_and_knows_its_task(server, monkeypatch):
    monkeypatch.setitem(OTHER_SETS, "line", PublicSet("line.csv", "A. Author", 3, 1, 0))
    with pytest.raises(InputError, match=r"save it as .*public/line\.csv"):
        fetch("public:line")
    (server.cache / "public").mkdir(parents=True)
    (server.cache / "public/line.csv").write_text("x,y\n0.5,1.5\n1.5,3.5\n2.5,5.5\n")
    assert fetch("public:line").labels.tolist() == [1.5, 3.5, 5.5]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make certificates")
def test_a_refused_certificate_is_explained(server, tmp_path, monkeypatch):
    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)

    (tmp_path / "config").write_text(
        "[req]\ndistinguished_name=name\n[name]\n"
        "[root]\nbasicConstraints=critical,CA:true\nkeyUsage=keyCertSign\nsubjectKeyIdentifier=none\n"
        "[leaf]\nsubjectAltName=IP:127.0.0.1\nauthorityKeyIdentifier=none\n"
    )
    request = "req -config config -nodes -newkey rsa:2048"
    openssl(f"{request} -x509 -extensions root -subj /CN=root -keyout root.key -out root.pem")
    openssl(f"{request} -subj /CN=leaf -keyout leaf.key -out leaf.csr")
    openssl(
        "x509 -req -in leaf.csr -CA root.pem -CAkey root.key -set_serial 2 -extfile config -extensions leaf -out cert"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "leaf.key")
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket((pair := accept())[0], server_side=True), pair[1])
    url = server.url.replace("http", "https") + "/table.csv"
    with pytest.raises(InputError, match=r"certificate was refused \(unable to get local issuer.*REQUESTS_CA_BUNDLE"):
        fetch(url)

    def strict_as_in_python_3_13(**options):
        context = urllib3.util.create_urllib3_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "root.pem"))
    monkeypatch.setattr("urllib3.connection.create_urllib3_context", strict_as_in_python_3_13)
    with pytest.raises(InputError, match=r"Key Identifier\)\. Python 3\.13"):
        fetch(url)
    assert server.requests == []


def publish_on_openml(server, **about):
    content = b"@relation r\n@attribute kind {a,b}\n@attribute leak real\n@attribute x real\n@data\n"
    content += b"a,0,1.5\na,0,2.5\nb,1,3.5\nb,1,4.5\n"
    about = {"url": f"{server.url}/data/7.arff", "md5_checksum": hashlib.md5(content).hexdigest()} | about
    server.files = {
        "/api/v1/json/data/7": json.dumps({"data_set_description": about}).encode(),
        "/data/7.arff": content,
    }


def test_openml_names_the_label_and_the_columns_to_ignore(server):
    publish_on_openml(server, default_target_attribute="kind", ignore_attribute="leak", creator=["A", "B"])
    dataset = fetch("openml:7")
    assert (dataset.numbers.tolist(), dataset.classes) == (VALUES, ("a", "b"))
    assert dataset.summary.credit.startswith("A, B; OpenML dataset 7")


def test_of_several_targets_one_is_asked_for_and_the_others_are_no_features(server):
    publish_on_openml(server, default_target_attribute="kind,leak", status="deactivated")
    with pytest.raises(InputError, match="several targets, 'kind', 'leak'"):
        fetch("openml:7")
    dataset = fetch("openml:7", label="kind")
    assert dataset.numbers.tolist() == VALUES
    assert "is 'deactivated'" in " ".join(dataset.summary.notes)


def test_a_mirror_of_openml_serves_the_data_too(server):
    publish_on_openml(server, default_target_attribute="kind", url=f"{server.url.replace('http', 'https')}/data/7.arff")
    assert fetch("openml:7").summary.rows == 4


def test_what_openml_refuses_is_asked_once_and_explained(server):
    server.status, server.files = 412, {"/api/v1/json/data/7": b'{"error":{"code":"111","message":"Unknown dataset"}}'}
    with pytest.raises(InputError, match="error 111, 'Unknown dataset'"):
        fetch("openml:7")
    assert len(server.requests) == 1


def test_a_local_file_is_checked_against_its_hash(load):
    with pytest.raises(InputError, match=hashlib.sha256(TABLE).hexdigest()):
        load(TABLE, sha256="0" * 64)
