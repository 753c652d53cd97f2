"""Real database engines behind one interface. The servers are private, and listen on a unix socket only."""

import contextlib
import glob
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path
from typing import ClassVar

import numpy as np


class Missing(Exception):
    """An engine is not installed."""


class Engine:
    quote = '"'
    marker = "%s"
    types: ClassVar = {
        "f": "real",
        "d": "double precision",
        "l": "bigint",
        "h": "smallint",
        "?": "boolean",
        "U": "text",
    }
    #: Whether a column can hold NaN and infinity. Where it can, half of the NaNs are stored as NULL.
    holds_nan = True

    def __init__(self, connection):
        self.connection = connection

    def name(self, name):
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def execute(self, text):
        cursor = self.connection.cursor()
        cursor.execute(text)
        return cursor

    def query(self, text):
        """The columns of a query's result, by name, as lists."""
        cursor = self.execute(text)
        rows = cursor.fetchall()
        return {column[0]: [row[place] for row in rows] for place, column in enumerate(cursor.description)}

    def load(self, table, columns):
        """Make a table, in place of any of that name."""
        layout = [
            f"{self.name(k)} {self.types[v.dtype.char]}{'[]' * (v.ndim - 1)}" for k, v in columns.items()
        ]
        self.execute(f"DROP TABLE IF EXISTS {self.name(table)}")
        self.execute(f"CREATE TABLE {self.name(table)} ({', '.join(layout)})")
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        self.insert(table, [[self.stored(value, n) for value in row] for n, row in enumerate(rows)])

    def stored(self, value, row):
        if isinstance(value, float) and not np.isfinite(value):
            return value if self.holds_nan and (row % 2 or value == value) else None
        return value

    def insert(self, table, rows):
        name = self.name(table).replace("%", "%%") if self.marker == "%s" else self.name(table)
        markers = ", ".join([self.marker] * len(rows[0]))
        self.connection.cursor().executemany(f"INSERT INTO {name} VALUES ({markers})", rows)


class SQLite(Engine):
    marker = "?"


class DuckDB(Engine):
    def insert(self, table, rows):
        import pyarrow

        columns = [pyarrow.array(column) for column in zip(*rows, strict=True)]
        self.connection.register("given", pyarrow.table(columns, [f"c{n}" for n in range(len(columns))]))
        self.connection.execute(f"INSERT INTO {self.name(table)} SELECT * FROM given")


class MariaDB(Engine):
    quote = "`"
    types = Engine.types | {"f": "float"}
    holds_nan = False


@contextlib.contextmanager
def sqlite():
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        yield SQLite(connection)


@contextlib.contextmanager
def duckdb():
    import duckdb

    with duckdb.connect(config={"threads": 1}) as connection:
        yield DuckDB(connection)


@contextlib.contextmanager
def postgres():
    import psycopg

    folders = sorted(glob.glob("/usr/lib/postgresql/*/bin"))
    initdb, server = _find("initdb", folders), _find("postgres", folders)
    with _folder() as (folder, run_as):
        setup = [
            initdb,
            "-D",
            folder / "data",
            "-A",
            "trust",
            "-U",
            "test",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        command = [server, "-D", folder / "data", "-k", folder, "-h", "", "-F"]
        with _serving(setup, command, folder, run_as) as connect:
            settings = {"host": str(folder), "user": "test", "dbname": "postgres", "autocommit": True}
            with connect(lambda: psycopg.connect(**settings)) as connection:
                yield Engine(connection)


@contextlib.contextmanager
def mariadb():
    import pymysql

    install, server = _find("mariadb-install-db", []), _find("mariadbd", ["/usr/sbin"])
    with _folder() as (folder, run_as):
        common = ["--no-defaults", f"--datadir={folder / 'data'}", f"--tmpdir={folder}"]
        common += ["--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M"]
        socket = str(folder / "socket")
        command = [server, *common, f"--socket={socket}", "--skip-networking", "--skip-grant-tables"]
        with (
            _serving([install, *common, "--skip-test-db"], command, folder, run_as) as connect,
            connect(lambda: pymysql.connect(unix_socket=socket, autocommit=True)) as connection,
        ):
            connection.cursor().execute("CREATE DATABASE test CHARACTER SET utf8mb4")
            connection.select_db("test")
            yield MariaDB(connection)


def _find(program, folders):
    if found := shutil.which(program, path=os.pathsep.join([*folders, os.environ.get("PATH", "")])):
        return found
    raise Missing(f"{program} is not installed")


@contextlib.contextmanager
def _folder():
    """A folder with a path short enough for a socket, and who runs the server: none will run as root."""
    with tempfile.TemporaryDirectory(prefix="annotator-", dir="/tmp") as folder:
        if os.geteuid() != 0:
            yield Path(folder), {}
            return
        shutil.chown(folder, "nobody")
        yield Path(folder), {"user": "nobody"}


@contextlib.contextmanager
def _serving(setup, command, folder, run_as):
    """Run a server. Gives a function that retries a way of connecting until the server is ready."""
    log = folder / "log"
    with log.open("w") as stream:
        settings = {"stdout": stream, "stderr": stream, "cwd": folder, **run_as}
        assert subprocess.run(setup, **settings).returncode == 0, log.read_text()
        server = subprocess.Popen(command, **settings)

    def connect(attempt):
        deadline = time.monotonic() + 60
        while True:
            try:
                return attempt()
            except Exception as error:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(log.read_text()) from error
                time.sleep(0.05)

    try:
        yield connect
    finally:
        server.terminate()
        server.wait()
