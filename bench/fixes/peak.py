"""Runs its arguments, then adds a line with their seconds and peak megabytes to stderr.

It is a process of its own because a child's peak starts at its parent's size, and the benchmark's is large.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    began = time.monotonic()
    code = subprocess.call(sys.argv[1:])
    seconds = time.monotonic() - began
    unit = 1 if sys.platform == "darwin" else 1024
    print(f"\n{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e6}", file=sys.stderr)
    sys.exit(code)
