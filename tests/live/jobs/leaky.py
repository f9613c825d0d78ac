"""Puts the secrets of its arguments and its environment wherever a profile takes names from.

Its first argument is a folder. It runs until its input closes.
"""

import ctypes
import os
import select
import sys
import threading
import time

folder = sys.argv[1]
values = [sys.argv[sys.argv.index("--api-key") + 1], os.environ["DB_PASSWORD"], os.environ["ANY_NAME"]]


def use(value):
    ctypes.CDLL(None).prctl(15, f"up {value}".encode())  # PR_SET_NAME, which keeps 15 bytes
    source = "def save():\n with open(path, 'w') as file:\n  file.write('x'); file.flush(); sleep(0.02)"
    names = {"path": f"{folder}/{value}.ckpt", "sleep": time.sleep}
    exec(compile(source, f"{folder}/{value}/loader.py", "exec"), names)
    while True:
        names["save"]()


for value in values:
    threading.Thread(target=use, args=[value], name=f"upload {value}", daemon=True).start()
print("ready", flush=True)
select.select([0], [], [])
