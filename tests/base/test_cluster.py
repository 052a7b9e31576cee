import random
import subprocess
import sys
import time

import pytest

import fstlm
from tests.ngram import reference


@pytest.fixture
def cluster(library):
    """A real scheduler, and two worker processes on loopback."""
    distributed = library("distributed")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local:
        address = local.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--no-nanny", "--no-dashboard", "--nthreads", "1"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(cluster, write, tmp_path):
    local, workers = cluster
    rng = random.Random(0)
    texts = [reference.random_corpus(rng, sentences=300, words=50) for _ in range(12)]
    paths = [write(f"{number}.txt", "\n".join(text)) for number, text in enumerate(texts)]

    def fatal_to_a_worker():
        while not any(worker.has_what for worker in local.scheduler.workers.values()):
            time.sleep(0.05)
        workers[0].kill()
        yield from texts[3]

    fstlm.save(fstlm.train(*paths), tmp_path / "local.arpa")
    sources = [*paths[:3], fatal_to_a_worker(), *paths[4:]]
    fstlm.save(fstlm.train(*sources, scheduler=local.scheduler_address), tmp_path / "cluster.arpa")
    assert workers[0].wait(10) != 0
    assert (tmp_path / "cluster.arpa").read_bytes() == (tmp_path / "local.arpa").read_bytes()


def test_a_cluster_selects_the_same_lines(cluster, write, cli):
    rng = random.Random(0)
    pool = [write(f"{n}.txt", "\n".join(reference.random_corpus(rng, 300, words=50))) for n in range(3)]
    command = ["select", *pool, "--like", write("seed.txt", "w7 w8\nw9 w7\n"), "--keep", "20"]
    selected = cli(*command).stdout
    assert selected.count("\n") == 20
    assert cli(*command, "--scheduler", cluster[0].scheduler_address).stdout == selected
