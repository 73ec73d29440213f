"""Run as a script: learners that race, die and run out of room. Prints what each acknowledged, as JSON.

They are forked from one warm process, since starting each afresh would take most of a minute.
"""

import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

from deciban import DecibanError
from deciban.mail import SpamFilter
from tests.mail.examples import HAM, PRIZE, SPAM

REFUSED = 3


def numbered(number):
    return PRIZE.replace(b"<s16@", b"<%d@" % number) + b" ".join(b"w%dx%d" % (number, n) for n in range(200))


def learner(store, number, room=None):
    if child := os.fork():
        return child
    status = 1
    try:
        if room is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        SpamFilter(store).learn(spam=numbered(number))
        status = 0
    except DecibanError:
        status = REFUSED
    finally:
        os._exit(status)


def outcome(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def killed(store, number, delay):
    child = learner(store, number)
    time.sleep(delay)
    os.kill(child, signal.SIGKILL)
    return outcome(child)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in ("killed", "full"):
        SpamFilter(folder / name).learn(spam=SPAM, ham=HAM)
    racing = [learner(folder / "raced", number) for number in range(20)]
    outcomes = {"raced": [outcome(child) for child in racing]}
    start = time.perf_counter()
    outcomes["killed"] = [outcome(learner(folder / "killed", 0))]
    lifetime = min(time.perf_counter() - start, 0.5)
    outcomes["killed"] += [killed(folder / "killed", n, lifetime * (n - 1) / 16) for n in range(1, 20)]
    rooms = [0, 40_000, 80_000, 10**8, 60_000, 160_000]
    outcomes["full"] = [outcome(learner(folder / "full", n, room)) for n, room in enumerate(rooms)]
    print(json.dumps(outcomes))
