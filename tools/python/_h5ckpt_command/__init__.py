"""Starts the h5ckpt command, which is installed in this folder.

From here the command finds a wheel's shared libraries by a relative path, wherever pip puts scripts. This package
stands apart from h5ckpt so that the command does not wait for NumPy's import.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores these signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "h5ckpt"), sys.argv)
