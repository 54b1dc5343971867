"""The peak memory of `h5ckpt convert`."""

import subprocess
import sys
from pathlib import Path

MAX_CONVERT_MB = 64

# A child's peak memory counts its parent's at the fork, so a small process has to start the command.
PRINT_PEAK_KIB = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def convert_peak_mb(command: Path, source: Path, target: Path) -> float:
    words = [str(command), "convert", str(source), str(target)]
    return int(subprocess.check_output([sys.executable, "-S", "-c", PRINT_PEAK_KIB, *words])) * 1024 / 1e6
