"""The section on what a preloaded txtable costs queries on heap tables.

The difference is far smaller than the noise in a time, so it counts instructions with callgrind,
which needs no hardware counters.  It runs a server of its own, from the programs on the path.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .engines import TXTABLE, BenchError
from .figures import Section, under
from .harness import Unavailable, progress
from .orders import Orders

PROTOCOLS = ("simple", "prepared")
FEW, MANY = 500, 3500  # transactions; the first few fill the backend's caches


class Cluster:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.log = home / "log"
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(home, self.user)
        self.run("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C",
                 "--username=postgres")

    def run(self, *command: str) -> None:
        environment = {"PATH": os.environ["PATH"], "PGDATA": str(self.home / "data"),
                       "PGHOST": str(self.home), "PGUSER": "postgres"}
        result = subprocess.run(command, cwd=self.home, env=environment, user=self.user, text=True,
                                stdin=subprocess.DEVNULL, capture_output=True)
        if result.returncode != 0:
            log = self.log.read_text()[-2000:] if self.log.exists() else ""
            raise BenchError(f"{command[0]} failed: {result.stdout}{result.stderr}{log}")

    @contextmanager
    def running(self, libraries: str, counted: bool = False) -> Iterator[None]:
        program = self.home / "server"
        counter = "valgrind --quiet --tool=callgrind --callgrind-out-file=counts.%p"
        program.write_text(f'#!/bin/sh\nexec {counter if counted else ""} postgres "$@"\n')
        program.chmod(0o755)
        (self.home / "data" / "postgresql.auto.conf").write_text(
            f"shared_preload_libraries = '{libraries}'\nunix_socket_directories = '{self.home}'\n"
            "listen_addresses = ''\nautovacuum = off\nfsync = off\n"
            "log_connections = on\nlog_line_prefix = '%p '\n")
        self.run("pg_ctl", "start", "--timeout=300", f"--log={self.log}", "-p", str(program))
        postmaster = (self.home / "data" / "postmaster.pid").read_text().split()[0]
        try:
            yield
        finally:
            self.run("pg_ctl", "stop", "--timeout=300")
        if counted:
            # pg_ctl returns before callgrind has written its last file, the postmaster's.
            self.instructions(postmaster)

    def select_only(self, protocol: str, transactions: int) -> str:
        """Returns the process id of the backend that served the transactions."""
        self.run("pgbench", "--select-only", "--no-vacuum", "--random-seed=1",
                 f"--protocol={protocol}", f"--transactions={transactions}")
        return str(re.findall(r"^(\d+) LOG: +connection authorized", self.log.read_text(),
                              re.M)[-1])

    def instructions(self, pid: str) -> int:
        """Waits for the process to write its counts, which it does as it exits."""
        path = self.home / f"counts.{pid}"
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            counts = path.read_text() if path.exists() else ""
            if total := re.search(r"^totals: (\d+)\n", counts, re.M):
                return int(total[1])
            time.sleep(0.1)
        raise BenchError(f"callgrind wrote no counts for process {pid}")


def instructions_per_transaction(cluster: Cluster, libraries: str) -> dict[str, float]:
    """By protocol.  The difference of two sessions leaves out the cost of connecting."""
    progress(f"counting instructions {'with' if libraries else 'without'} txtable")
    with cluster.running(libraries, counted=True):
        cluster.run("psql", "-Xc", "SELECT pg_prewarm(oid) FROM pg_class "
                                   "WHERE relname LIKE 'pgbench_accounts%'")
        backends = {protocol: [cluster.select_only(protocol, count) for count in (FEW, MANY)]
                    for protocol in PROTOCOLS}
    return {protocol: (cluster.instructions(many) - cluster.instructions(few)) / (MANY - FEW)
            for protocol, (few, many) in backends.items()}


def preload(orders: Orders, section: Section) -> None:
    if not all(map(shutil.which, ("valgrind", "initdb", "pg_ctl", "postgres"))):
        raise Unavailable("it needs valgrind and the server's programs on the path")
    with tempfile.TemporaryDirectory() as home:
        cluster = Cluster(Path(home))
        with cluster.running("txtable"):
            cluster.run("pgbench", "--initialize")
            cluster.run("psql", "-Xc", "CREATE EXTENSION txtable; CREATE EXTENSION pg_prewarm",
                        "-c", "CREATE TABLE other (k int PRIMARY KEY) USING txtable")
        without, loaded = (instructions_per_transaction(cluster, each) for each in ("", "txtable"))
    for protocol in PROTOCOLS:
        label = f"`pgbench -S`, {protocol}"
        section.add(f"{label}: the backend's instructions a transaction", "",
                    {TXTABLE: loaded[protocol], "a server without it": without[protocol]})
        section.add(f"{label}: added instructions", "%",
                    {TXTABLE: loaded[protocol] / without[protocol] - 1}, under(0.02))
