"""Whether the disk is full, found by trying it, since a quota does not show in its free space."""

import errno
import os
import tempfile

from .cache import cache_folder

# A build's temporary files take less than this.
_PROBE_BYTES = 64 << 20


def disk_problem() -> str | None:
    folder = cache_folder("jobs")
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            os.posix_fallocate(probe.fileno(), 0, _PROBE_BYTES)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"the disk that holds {folder} is full. Free some, then add --kb-resume."
    return None
