"""torch's translation of CUDA names to HIP, one text at a time."""

import contextlib
import io
import tempfile
from pathlib import Path

from torch.utils.hipify import hipify_python


def hipified(path: str, text: str) -> str:
    # Alone in a folder, a file has no neighbours for hipify to rename in its #include lines.
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        # Only in CUDA's files does it turn std::max into ::max, which on the host takes integers.
        suffix = ".cu" if path.endswith((".cu", ".cuh")) else ".cpp"
        source = Path(folder).resolve() / f"source{suffix}"
        source.write_text(text)
        results = hipify_python.hipify(
            project_directory=str(source.parent),
            output_directory=str(source.parent),
            extra_files=[str(source)],
            show_progress=False,
            # Launches stay as written, so that the compiler's messages quote the submission.
            hip_clang_launch=True,
            is_pytorch_extension=True,
            hipify_extra_files_only=True,
        )
        return Path(results[str(source)].hipified_path or source).read_text()
