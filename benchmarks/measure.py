"""Run a command, and print its seconds and the peak bytes of all its processes together."""

import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

sizes = [0]


def watch() -> None:
    while True:
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process().children(recursive=True)
            sizes.append(sum(each.memory_info().rss for each in family))
        time.sleep(0.2)


threading.Thread(target=watch, daemon=True).start()
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
seconds = time.perf_counter() - start
largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(seconds, max(*sizes, largest * (1 if sys.platform == "darwin" else 1024)))
