"""Unpacks ROCm from Debian into a root file system of its own. It needs apt, and no root."""

import shutil
import subprocess
from pathlib import Path

# With all that they depend on. ROCm needs a newer C library than a stable Debian has.
WHOLE = (
    *("hipcc", "libamdhip64-dev", "librocthrust-dev", "librocprim-dev", "libhipcub-dev"),
    *("g++", "bash", "dash", "coreutils", "base-files", "bubblewrap"),
)
# torch's headers include these. Their libraries take gigabytes, and are left out.
HEADERS_ONLY = (
    *("libhipblas-dev", "libhipblas-common-dev", "libhipblaslt-dev"),
    *("libhipsparse-dev", "libhipsolver-dev"),
)
OLDEST_VERSION = "7.2"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PREFERENCES = """\
Package: *roc* *hip* *hsa* *comgr*
Pin: release a=experimental
Pin-Priority: 900
"""


class PackagesGone(Exception):
    """Debian's archive answers, and no longer has a ROCm that can be installed."""


def unpack_rocm(root, mirror):
    if not shutil.which("apt-get") or not KEYRING.exists():
        raise RuntimeError(
            "the software device is set up with apt-get and Debian's keys. On Debian or Ubuntu, "
            "install debian-archive-keyring. Elsewhere, use a Debian container."
        )
    state = root.with_name("apt")
    options = configure_apt(state, mirror)
    archives = state / "cache/archives"

    def apt(*words, program="apt-get"):
        command = [program, "-qq", *options, *words]
        return subprocess.run(command, cwd=archives, capture_output=True, text=True)

    def require(outcome):
        if outcome.returncode:
            raise RuntimeError(f"apt-get failed. Check the network. It said:\n{outcome.stderr}")

    require(apt("update", "--error-on=any"))
    install = ("install", "--yes", "--no-install-recommends", *WHOLE)
    for plan in (apt(*install, "--simulate"), apt("download", "--print-uris", *HEADERS_ONLY)):
        if plan.returncode:
            raise PackagesGone(f"Debian's ROCm cannot be installed: {plan.stderr.strip()}")
    policy = apt("policy", "libamdhip64-dev", program="apt-cache").stdout
    version = policy.partition("Candidate:")[2].split()[0]
    if subprocess.run(["dpkg", "--compare-versions", version, "ge", OLDEST_VERSION]).returncode:
        raise PackagesGone(f"Debian has HIP {version}, and no longer {OLDEST_VERSION} or later")
    require(apt(*install, "--download-only"))
    require(apt("download", *HEADERS_ONLY))
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for package in sorted(archives.glob("*.deb")):
        # dpkg-deb's own extraction would replace the links above with folders.
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=-1) as archive:
            tar = ["tar", "-x", "--keep-directory-symlink", "-C", root]
            subprocess.run(tar, stdin=archive.stdout, check=True)
    shutil.rmtree(state)


def configure_apt(state, mirror):
    """Options under which apt leaves the system's own lists and packages alone."""
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (state / folder).mkdir(parents=True)
    sources = (f"deb [signed-by={KEYRING}] {mirror} {s} main\n" for s in ("sid", "experimental"))
    (state / "sources.list").write_text("".join(sources))
    (state / "preferences").write_text(PREFERENCES)
    (state / "status").touch()
    places = {
        "State::lists": "lists",
        "State::status": "status",
        "Cache": "cache",
        "Etc::sourcelist": "sources.list",
        "Etc::sourceparts": "empty",
        "Etc::preferences": "preferences",
        "Etc::preferencesparts": "empty",
    }
    folders = [f"-oDir::{name}={state / path}" for name, path in places.items()]
    return [*folders, "-oAPT::Sandbox::User=root", "-oAcquire::Retries=3"]
