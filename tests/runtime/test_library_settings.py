"""A confined process has the reference's library settings and findings, and can spoil neither."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from confined_python import evaluated, started
from harness import RELU_TASK, score_samples, submission, write_files

from kernelbench_amd.errors import HarnessError
from kernelbench_amd.evaluation.performance import environment
from kernelbench_amd.files.cache import cache_root
from kernelbench_amd.runtime.sandbox import library_databases
from kernelbench_amd.runtime.sandbox.client import Sandbox
from kernelbench_amd.runtime.sandbox.library_settings import build_variables

SETTINGS = {
    "HSA_ENABLE_SDMA": "0",
    "HSA_CU_MASK": "0:0-31",
    "HSA_MODEL_LIB": "null.so",
    "HSA_OVERRIDE_GFX_VERSION": "9.5.0",
    "HIP_FORCE_DEV_KERNARG": "1",
    "GPU_PINNED_MIN_XFER_SIZE": "100000",
    "AMD_DIRECT_DISPATCH": "0",
    "ROC_GLOBAL_CU_MASK": "0x" + "f" * 64,
    "MIOPEN_FIND_MODE": "FAST",
    "MIOPEN_DEBUG_FIND_ONLY_SOLVER": "ConvBinWinogradRxSf2x3g1",
    "MIOPEN_DEBUG_AMD_WINOGRAD_MPASS_F3X2": "0",
    "ROCBLAS_USE_HIPBLASLT": "1",
    "TENSILE_SOLUTION_SELECTION_METHOD": "2",
    "PYTORCH_MIOPEN_SUGGEST_NHWC": "1",
    "PYTORCH_TUNABLEOP_TUNING": "0",
    "TORCH_BLAS_PREFER_HIPBLASLT": "True",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1",
    "DISABLE_ADDMM_CUDA_LT": "1",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "CUDA_MODULE_LOADING": "EAGER",
    "HIP_PLATFORM": "amd",
}
SECRETS = {
    "AMD_LLM_API_KEY": "12345678",
    "AMD_LLM_GATEWAY": "opensesame",
    "GPU_CLOUD_PIN": "4711",
    "HSA_TOKEN": "letmein",
    "HSA_SERVICE": "0123456789abcdef0123456789abcdef",
    "MIOPEN_DB_PASSWORD": "hunter2",
    "MIOPEN_MIRROR": "https://me:hunter3@mirror.invalid",
    "TORCH_HUB_LOGIN": "me:hunter4",
}
# As MIOpen names them for an MI350X, and a record in its format.
FIND_DB, KERNEL_DB = "gfx950100.HIP.3_5_1_abc.ufdb.txt", "gfx950100.ukdb"
RECORD = (
    "3-8-8-3x3-4-8-8-2-1x1-1x1-1x1-0-NCHW-FP32-F=GemmFwdRest:0.5,0,miopenConvolutionFwdAlgoGEMM\n"
)
THEIR_FIND_DB = f"Path(os.environ['MIOPEN_USER_DB_PATH'], '{FIND_DB}')"
CARD = {"devices": [Path("/dev/null")]}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELBENCH_AMD_CACHE", str(cache_root().parent))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("MIOPEN_")]:
        monkeypatch.delenv(name)
    return tmp_path


@pytest.fixture
def sandbox_with(home, monkeypatch):
    made = []

    def make(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        made.append(Sandbox([]))
        return made[-1]

    yield make
    for sandbox in made:
        sandbox.close()


def test_settings_are_there_from_the_start_and_secrets_never(sandbox_with):
    with started(sandbox_with(SETTINGS | SECRETS)) as process:
        now = evaluated(process, "dict(os.environ)")
        at_start = evaluated(process, "open('/proc/self/environ').read()").split("\0")
    assert SETTINGS.items() <= now.items()
    assert {f"{name}={value}" for name, value in SETTINGS.items()} <= set(at_start)
    assert [name for name in SECRETS if name in f"{now}{at_start}"] == []


def test_a_scored_submission_has_them_and_health_is_examined_anew_for_each(tmp_path):
    top = f"assert {SETTINGS}.items() <= os.environ.items()"
    samples = {"level1_1/a.py": submission(top=top)}
    # No earlier run of this test had this value.
    variables = {**SETTINGS, "MIOPEN_SYSTEM_DB_PATH": str(tmp_path / str(time.time()))}
    before = set(cache_root().glob("health/*.json"))
    row = score_samples(tmp_path, RELU_TASK, samples, environment=variables).row("a")
    assert row["status"] == "passed", row["reason"]
    assert set(cache_root().glob("health/*.json")) - before


def test_a_change_reaches_the_children_of_a_running_server(sandbox_with, monkeypatch):
    sandbox = sandbox_with({"MIOPEN_FIND_MODE": "1", "HSA_XNACK": "1"})
    monkeypatch.setenv("MIOPEN_FIND_MODE", "2")
    monkeypatch.delenv("HSA_XNACK")
    with started(sandbox) as process:
        now = evaluated(process, "dict(os.environ)")
    assert now["MIOPEN_FIND_MODE"] == "2" and "HSA_XNACK" not in now


def test_named_files_can_be_read_and_not_written(sandbox_with, home, monkeypatch):
    read = ["system/a.db", "tensile/b.dat", "tuning.txt", "topology/nodes/0", "bitcode/ocml.bc"]
    read += ["llvm/bin/clang", "llvm/lib/clang/22/include/stddef.h", "gcc/crt.o", "headers/c.h"]
    write_files(home, dict.fromkeys([*read, "llvm/notes.txt", "secret.txt"], "text"))
    monkeypatch.chdir(home)
    variables = {
        "MIOPEN_SYSTEM_DB_PATH": home / "system",
        "ROCBLAS_TENSILE_LIBPATH": home / "tensile",
        "HIPBLASLT_TUNING_OVERRIDE_FILE": "tuning.txt",
        "HSA_MODEL_TOPOLOGY": "topology",
        "HIP_DEVICE_LIB_PATH": home / "bitcode",
        "HIP_CLANG_PATH": home / "llvm/bin",
        "HIPCC_COMPILE_FLAGS_APPEND": f"--gcc-toolchain={home}/gcc -I{home}/headers",
        "HIP_PATH": home,
    }
    with started(sandbox_with(variables)) as process:
        tuning = "open(os.environ['HIPBLASLT_TUNING_OVERRIDE_FILE']).read()"
        assert evaluated(process, tuning) == "text"
        for name in read:
            assert evaluated(process, f"open('{home / name}').read()") == "text", name
            assert evaluated(process, f"open('{home / name}', 'a')") == "PermissionError"
        for name in ("llvm/notes.txt", "secret.txt"):
            assert evaluated(process, f"open('{home / name}').read()") == "PermissionError"
    assert build_variables()["HIP_CLANG_PATH"] == str(home / "llvm/bin")
    assert "MIOPEN_SYSTEM_DB_PATH" not in build_variables()


@pytest.mark.parametrize(
    "name", ["HIPBLASLT_LOG_FILE", "ROCBLAS_LOG_BENCH_PATH", "AMD_COMGR_CACHE_DIR"]
)
def test_logs_and_caches_go_to_its_own_folder(sandbox_with, home, name):
    (users := home / "users").write_text("the user's")
    with started(sandbox_with({name: users})) as process:
        assert evaluated(process, f"Path(os.environ['{name}']).write_text('its own')") == 7
        assert evaluated(process, f"open('{users}').read()") == "PermissionError"
    assert users.read_text() == "the user's"


@pytest.fixture(params=["default", "chosen", "home on NFS"])
def miopen(request, home, monkeypatch):
    """The variables, and the folders in which MIOpen then keeps its findings and its kernels."""
    if request.param == "default":
        places = {}, home / ".config/miopen", home / ".cache/miopen/3.5.1.abc"
    elif request.param == "chosen":
        chosen = {"MIOPEN_USER_DB_PATH": "~/found", "MIOPEN_CUSTOM_CACHE_DIR": home / "kernels"}
        places = chosen, home / "found", home / "kernels"
    else:
        kind = int(os.popen(f"stat -f -c %t {home}").read(), 16)
        monkeypatch.setattr(library_databases, "_NETWORKED", (kind,))
        places = {"TMPDIR": home / "tmp"}, home / "tmp", home / "tmp"
    places[2].mkdir(parents=True)
    return places


def test_what_the_reference_finds_reaches_a_process_that_has_started(sandbox_with, miopen):
    variables, found, _ = miopen
    sandbox = sandbox_with(variables)
    with started(sandbox, **CARD) as process:
        assert evaluated(process, f"{THEIR_FIND_DB}.exists()") is False
        for count in (1, 2):
            read_at_ns = time.monotonic_ns()
            write_files(found, {FIND_DB: RECORD * count + RECORD[:50], "private.txt": "text"})
            assert evaluated(process, f"{THEIR_FIND_DB}.read_text()") == RECORD * count
            stamp = evaluated(process, f"open(str({THEIR_FIND_DB}) + '.time').read()")
            assert read_at_ns < int(stamp) < time.monotonic_ns()
        assert evaluated(process, f"{THEIR_FIND_DB}.write_text('spoilt')") == 6
        assert evaluated(process, f"open('{found / FIND_DB}', 'a')") == "PermissionError"
        assert evaluated(process, f"open('{found}/private.txt')") == "PermissionError"
    with started(sandbox, **CARD) as process:
        assert evaluated(process, f"{THEIR_FIND_DB}.read_text()") == RECORD * 2


def test_it_gets_the_kernels_of_a_cache_that_is_open_and_cannot_spoil_them(sandbox_with, miopen):
    variables, _, kernels = miopen
    theirs = f"""sqlite3.connect(Path(
        os.environ.get('MIOPEN_CUSTOM_CACHE_DIR', Path.home() / '.cache/miopen/3.5.1.abc'),
        '{KERNEL_DB}'), isolation_level=None)"""
    (kernels / "damaged.ukdb").write_text("not a database")
    sandbox = sandbox_with(variables)
    with closing(sqlite3.connect(kernels / KERNEL_DB, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE kern_db AS SELECT 'conv.o' AS kernel_name")
        for _ in range(2):
            with started(sandbox, **CARD) as process:
                rows = evaluated(process, f"{theirs}.execute('SELECT * FROM kern_db').fetchall()")
                assert rows == [["conv.o"]]
                assert evaluated(process, f"{theirs}.execute('DELETE FROM kern_db').rowcount") == 1


@pytest.mark.parametrize("linked", ["file", "folder"])
def test_a_link_in_its_folder_does_not_redirect_the_copy(sandbox_with, home, linked):
    users = write_files(home / "users", {FIND_DB: "the user's"})
    link = {
        "file": f"os.symlink('{users / FIND_DB}', {THEIR_FIND_DB})",
        "folder": f"os.rename(p := {THEIR_FIND_DB}.parent, 'old') or os.symlink('{users}', p)",
    }
    with started(sandbox_with({}), **CARD) as process:
        assert evaluated(process, link[linked]) is None
        write_files(home / ".config/miopen", {FIND_DB: RECORD})
        copy = THEIR_FIND_DB if linked == "file" else f"Path('old/{FIND_DB}')"
        assert evaluated(process, f"{copy}.read_text()") == RECORD
    assert {path.name: path.read_text() for path in users.iterdir()} == {FIND_DB: "the user's"}


@pytest.mark.parametrize(
    ("chosen", "written"),
    [(None, "tunableop_results0.csv"), ("t.csv", "t0.csv"), ("t_%d_a.csv", "t_0_a.csv")],
)
def test_it_gets_tunable_ops_results(sandbox_with, home, monkeypatch, chosen, written):
    monkeypatch.chdir(write_files(home, {written: "Validator,PT_VERSION,2.13.0\n"}))
    variables = {"PYTORCH_TUNABLEOP_ENABLED": 1} | (
        {"PYTORCH_TUNABLEOP_FILENAME": chosen} if chosen else {}
    )
    with started(sandbox_with(variables), **CARD) as process:
        theirs = "open(os.environ['PYTORCH_TUNABLEOP_FILENAME'].replace('%d', '0'), 'r+').read()"
        assert evaluated(process, theirs) == "Validator,PT_VERSION,2.13.0\n"
        assert evaluated(process, f"open('{home / written}', 'a')") == "PermissionError"


def test_a_row_records_the_settings_with_no_secret_and_no_home(home, monkeypatch):
    paths = {"MIOPEN_USER_DB_PATH": f"{home}/db", "HIPCC_COMPILE_FLAGS_APPEND": f"-I{home}/a"}
    for name, value in (SETTINGS | SECRETS | paths).items():
        monkeypatch.setenv(name, value)
    recorded = environment.recorded_variables()
    shortened = {"MIOPEN_USER_DB_PATH": "~/db", "HIPCC_COMPILE_FLAGS_APPEND": "-I~/a"}
    assert (SETTINGS | shortened).items() <= recorded.items() and not recorded.keys() & SECRETS


def test_blocking_launches_reach_no_child_and_are_not_timed(sandbox_with):
    with started(sandbox_with({"AMD_SERIALIZE_KERNEL": 3, "HIP_LAUNCH_BLOCKING": 0})) as process:
        assert evaluated(process, "'AMD_SERIALIZE_KERNEL' in os.environ") is False
    with pytest.raises(HarnessError, match="Unset AMD_SERIALIZE_KERNEL, then"):
        environment.require_asynchronous_launches()
