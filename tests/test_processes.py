"""Batches on forked processes. Each test starts an interpreter, as none forks with torch in it."""

import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import scenes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems use threads")


def started(*arguments, threads=2, **more):
    environment = os.environ | {"NUMBA_NUM_THREADS": str(threads)}
    line = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True, **more)


def script(code, **more):
    head = "import os, time\nfrom sinospect.parallel.processes import process_map\n"
    return started("-c", head + textwrap.dedent(code), **more)


def test_results_keep_their_order_and_all_but_the_first_come_from_other_processes():
    code = """
        here = os.getpid()
        work = lambda k: (time.sleep(0.02 * (k % 2)), k, os.getpid() == here)[1:]
        print(list(process_map(work, range(6), str)))
    """
    assert script(code).communicate()[0].strip() == str([(k, k == 0) for k in range(6)])


def test_a_dead_worker_costs_only_what_was_still_to_come():
    code = """
        work = lambda k: k if k < 3 else (time.sleep(0.5), os.kill(os.getpid(), 9))
        print(*process_map(work, range(5), str), sep="\\n")
    """
    lines = script(code).communicate()[0].splitlines()
    assert lines[:3] == ["0", "1", "2"]
    assert ["memory" in line for line in lines[3:]] == [True, True]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent(stop):
    code = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for k in process_map(lambda k: time.sleep(0.1) or k, range(10_000), str):
            print(k, flush=True)
    """
    parent = script(code, stderr=subprocess.DEVNULL)
    assert [parent.stdout.readline() for _ in range(3)] == ["0\n", "1\n", "2\n"]
    parent.send_signal(stop)
    parent.communicate(timeout=60)  # the pipe stays open for as long as any worker lives
    assert parent.returncode == -stop


def test_a_batch_writes_the_same_files_on_processes_as_on_one_thread(tmp_path):
    angles = scenes.degrees(128)
    for k in range(4):
        discs = [(0, 0, 50, 1.0), (8 * k, 20, 5, -1.0)]
        scan = scenes.counts(scenes.integrals(discs, angles, 128))
        np.save(tmp_path / f"{k}.npy", scan)
    (tmp_path / "2b.npy").write_text("no scan")
    np.save(tmp_path / "2c.npy", scan[:, None].repeat(130, axis=1))  # too large for a process
    written = []
    for threads in (1, 2):
        out = tmp_path / f"out{threads}"
        line = "detect", *sorted(tmp_path.glob("*.npy")), "--angles", "0:180", "--save-labels"
        command = started("-m", "sinospect", *line, "-o", out, threads=threads)
        assert "Scans: 5" in command.communicate()[0]
        assert command.returncode == 3
        written.append({each.name: each.read_bytes() for each in out.glob("*.[ct]*")})
    assert len(written[0]) == 6
    assert written[0] == written[1]
