"""Jobs for the engine's tests. A worker process imports them by name."""

import os
import time

from engine.errors import EvidiaError


def count(job, up_to):
    for number in job.each("Counting", range(up_to)):
        job.emit(number)
        time.sleep(0.005)
    return os.getpid()


def refuse(job):
    raise EvidiaError("a.png: it is empty.")


def die(job):
    os._exit(1)


def hang(job):
    job.emit("hanging")
    time.sleep(600)
