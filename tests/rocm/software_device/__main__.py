"""Runs a command on the software device: `python -m software_device kernelbench-amd doctor`."""

import os
import sys

from . import set_up

command = set_up().command(*sys.argv[1:])
os.execv(command[0], command)
