"""Which set of ROCm's headers set-up takes, from a Debian mirror on the loopback."""

import hashlib
import io
import lzma
import shutil
import sys
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import COMMAND, RELU_TASK, elementwise, run, score_samples, submission

from kernelbench_amd.build.toolchain import debian, downloads
from kernelbench_amd.build.toolchain.commands import CompileFailure
from kernelbench_amd.build.toolchain.install import pinned_toolchain
from kernelbench_amd.build.toolchain.rocm_headers import (
    HeaderSet,
    install_headers,
    recorded_headers,
)
from kernelbench_amd.errors import HarnessError
from kernelbench_amd.files.cache import CACHE_VARIABLE, silent
from kernelbench_amd.targets.cpu.compiler import CpuCompiler
from kernelbench_amd.targets.cpu.missing_from_headers import doubt_about, may_be_in_rocm

FOLDERS = {
    "libamdhip64-dev": "hip",
    "librocprim-dev": "rocprim",
    "libhipcub-dev": "hipcub",
    "librocthrust-dev": "thrust",
}
WITH_BLAS = FOLDERS | {"librocblas-dev": "rocblas"}


def deb(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:xz", preset=0) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"./usr/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    members = {"debian-binary": b"2.0\n", "control.tar.xz": b"odd", "data.tar.xz": data.getvalue()}
    return b"!<arch>\n" + b"".join(
        f"{name:<48}{len(body):<10}`\n".encode() + body + b"\n" * (len(body) % 2)
        for name, body in members.items()
    )


class Archive:
    """`answers` has the bytes, or the status, that each path gets."""

    def __init__(self):
        self.answers, self._indices = {}, {}

    def add(self, suite, version, names=FOLDERS, files=None):
        """With no suite, the packages are ones that the mirror has dropped."""
        packages = []
        for name in names:
            marker = {f"include/{WITH_BLAS[name]}/version.h": version.encode()}
            body, path = deb(files[name] if files else marker), f"pool/{name}_{version}_all.deb"
            hashes = (hashlib.sha256(body).hexdigest(), hashlib.sha1(body).hexdigest())
            packages.append(debian.Package(name, version, path, *hashes))
            self.answers[f"/withheld/{hashes[1]}"] = body
            if suite:
                self.answers[f"/debian/{path}"] = body
                index = self._indices.get(suite, "") + (
                    f"Package: {name}\nVersion: {version}\nDescription: headers\n more of it\n"
                    f"Filename: {path}\nSHA256: {hashes[0]}\n\n"
                )
                self._indices[suite] = index
                self.answers[self.index_of(suite)] = lzma.compress(index.encode())
        return packages

    def index_of(self, suite):
        return f"/debian/dists/{suite}/main/binary-amd64/Packages.xz"

    def keep_in_snapshot(self, packages):
        for package in packages:
            self.answers[f"/file/{package.sha1}"] = self.answers[f"/withheld/{package.sha1}"]


@pytest.fixture
def archive(monkeypatch):
    archive = Archive()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = archive.answers.get(self.path, 404)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv(debian.MIRROR_VARIABLE, f"{url}/debian")
        monkeypatch.setenv(debian.SNAPSHOT_VARIABLE, url)
        monkeypatch.setattr(downloads, "_ATTEMPTS", 1)
        yield archive
        server.shutdown()


def install(folder, pins):
    """The versions that were unpacked, and what set-up said."""

    def check(root):
        if "broken" in (root / "include/hip/version.h").read_text():
            raise CompileFailure("version.h:1:1: error: it needs a later clang")

    said = []
    (folder / "downloads").mkdir(exist_ok=True)
    install_headers(folder, pins, folder / "downloads", check, said.append)
    root = folder / recorded_headers(folder, pins).folder_name
    return {path.read_text() for path in root.glob("include/*/version.h")}, "\n".join(said)


def test_the_pin_is_taken_though_there_is_a_newer_set(archive, tmp_path):
    pins = archive.add("experimental", "7.2.4-1~exp1")
    archive.add("unstable", "7.3.0-1")
    assert install(tmp_path, pins) == ({"7.2.4-1~exp1"}, "")


def test_a_pin_that_has_left_the_mirror_comes_from_the_snapshot_archive(archive, tmp_path):
    pins = archive.add(None, "7.2.4-1~exp1")
    archive.add("experimental", "7.3.0-1")
    archive.keep_in_snapshot(pins)
    versions, said = install(tmp_path, pins)
    assert versions == {"7.2.4-1~exp1"} and "snapshot" in said and "fall-back" not in said


HIP, *LIBRARIES = FOLDERS
# What the mirror lists once the pin has gone, and the versions to take.
FALL_BACKS = {
    "the_pinned_series_first": ([("experimental", "7.3.0-1"), ("unstable", "7.2.5-1")], "7.2.5-1"),
    "then_the_newest": ([("experimental", "7.10.0-1"), ("unstable", "7.9.0-1")], "7.10.0-1"),
    "never_half_of_a_series": (
        [("experimental", "7.3.0-1", [HIP]), ("unstable", "6.4.3-5")],
        "6.4.3-5",
    ),
    "a_series_that_is_moving_to_unstable": (
        [("experimental", "7.2.4-1~exp3", LIBRARIES), ("unstable", "7.2.4-2", [HIP])],
        "7.2.4-1~exp3 7.2.4-2",
    ),
    "only_what_compiles": (
        [("experimental", "8.0.0+broken-1"), ("testing", "7.3.0-1")],
        "7.3.0-1",
    ),
}


@pytest.mark.parametrize("name", FALL_BACKS)
def test_a_pin_that_is_nowhere_gives_way_to_a_whole_set_and_says_so(archive, tmp_path, name):
    listed, expected = FALL_BACKS[name]
    pins = archive.add(None, "7.2.4-1~exp1")
    for packages in listed:
        archive.add(*packages)
    versions, said = install(tmp_path, pins)
    assert versions == set(expected.split())
    assert "fall-back" in said and all(version in said for version in versions)
    archive.keep_in_snapshot(pins)
    assert install(tmp_path, pins)[0] == {"7.2.4-1~exp1"}


@pytest.mark.parametrize(
    ("version", "listed", "has_blas"),
    [("7.2.5-1", WITH_BLAS, True), ("7.2.5-1", FOLDERS, False), ("7.3.0-1", WITH_BLAS, False)],
)
def test_a_fall_back_has_blas_only_of_the_pinned_series(
    archive, tmp_path, version, listed, has_blas
):
    pins = archive.add(None, "7.2.4-1~exp1", WITH_BLAS)
    archive.add("unstable", version, listed)
    assert install(tmp_path, pins)[0] == {version}
    headers = recorded_headers(tmp_path, pins)
    assert may_be_in_rocm("rocblas/rocblas.h", headers, tmp_path) != has_blas


@pytest.mark.parametrize("fault", [503, 404, b"a proxy's page"])
@pytest.mark.parametrize("index_fault", [None, 503, b"a proxy's page"])
def test_a_fault_that_may_pass_gives_no_other_headers(archive, tmp_path, fault, index_fault):
    pins = archive.add("experimental", "7.2.4-1~exp1")
    archive.add("unstable", "6.4.3-5")
    archive.answers[f"/debian/{pins[1].path}"] = fault
    if index_fault:
        archive.answers[archive.index_of("experimental")] = index_fault
    with pytest.raises(HarnessError, match=debian.MIRROR_VARIABLE):
        install(tmp_path, pins)
    assert recorded_headers(tmp_path, pins) is None


def test_a_fall_back_is_checked_against_the_index_and_must_know_the_card(archive, tmp_path):
    pins = archive.add(None, "7.2.4-1~exp1")
    archive.add("stable", "5.7.1-6")
    with pytest.raises(HarnessError, match="no other whole set"):
        install(tmp_path, pins)
    newer = archive.add("unstable", "7.3.0-1")
    archive.answers[f"/debian/{newer[0].path}"] = deb({"include/hip/version.h": b"swapped"})
    with pytest.raises(HarnessError, match="SHA-256"):
        install(tmp_path, pins)


@pytest.mark.parametrize("has_lzma", [True, False])
def test_only_headers_are_unpacked_and_only_under_the_root(tmp_path, monkeypatch, has_lzma):
    files = {"include/a.h": b"a", "include/../../outside.h": b"b", "lib/liba.so": b"c"}
    (tmp_path / "a.deb").write_bytes(deb(files))
    if not has_lzma:
        if not shutil.which("xz"):
            pytest.skip("needs the program xz")
        monkeypatch.setitem(sys.modules, "lzma", None)
    debian.unpack(tmp_path / "a.deb", ("include/",), tmp_path / "root")
    assert {path.name for path in tmp_path.rglob("*.*")} == {"a.deb", "a.h"}


@pytest.mark.parametrize(("version", "is_in_doubt"), [("6.4.3-5", True), ("7.2.1-1", False)])
def test_an_older_series_cannot_condemn_a_source(archive, version, is_in_doubt):
    headers = HeaderSet(archive.add(None, version), pins=archive.add(None, "7.2.4-1"))
    output = "./main.cpp:3:2: error: this needs version 7"
    assert bool(doubt_about(output, headers)) == is_in_doubt


@pytest.mark.slow
def test_what_a_fall_back_lacks_is_unsupported(archive, tmp_path):
    """The real headers under a later version, without fp4 and without one function."""
    version = "7.3.0-1"
    CpuCompiler.create("gfx950").prepare([], "lean", silent)
    healthy = pinned_toolchain()
    files = {
        name: {
            str(path.relative_to(healthy.rocm)): path.read_bytes().replace(b"__hmul_rn", b"__gone")
            for part in (f"include/{folder}", f"share/{folder}")
            for path in (healthy.rocm / part).rglob("*")
            if path.is_file() and path.name != "hip_fp4.h"
        }
        for name, folder in FOLDERS.items()
    }
    other = archive.add("unstable", version, files=files)
    variables = {CACHE_VARIABLE: str(tmp_path / "cache")}
    # A toolchain that borrows clang, and that fell back to a set which is no longer to be had.
    root = tmp_path / "cache/v1/toolchains" / healthy.root.name
    root.mkdir(parents=True)
    shutil.copytree(healthy.root / "llvm", root / "llvm", symlinks=True)
    earlier = archive.add(None, "6.4.0-1")
    archive.keep_in_snapshot(earlier)
    install(root, earlier)

    outcome = run([*COMMAND, "setup", "--target=cpu"], tmp_path, variables)
    assert outcome.returncode == 0, outcome.stdout
    assert f"It has the headers of ROCm 7.3.0 (libamdhip64-dev {version}" in outcome.stdout
    assert [replace(p, sha1="") for p in other] == recorded_headers(root, other).packages
    sources = {
        "sound": elementwise(),
        "header": elementwise(declarations="#include <hip/hip_fp4.h>"),
        "function": elementwise("__hmul_rn(__half(x[i]), __half(x[i] > 0))"),
        "typo": elementwise("fmaxf(x[j], 0.f)"),
    }
    samples = {f"level1_1/{name}.py": submission(source) for name, source in sources.items()}
    scored = score_samples(tmp_path, RELU_TASK, samples, environment=variables)
    assert {name: scored.row(name)["status"] for name in sources} == {
        "sound": "passed",
        "header": "unsupported",
        "function": "unsupported",
        "typo": "compile_error",
    }
    assert "ROCm 7.3.0" in scored.row("function")["reason"]
