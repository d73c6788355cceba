"""A campaign's file: one SQLite table of events, which only ever grows.

It holds facts alone. Beliefs and plans are rebuilt from them, so they are free to change between
releases. The file uses SQLite's rollback journal and not its write-ahead log, under which
committed answers would sit in a second file that a copy leaves behind.
"""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from crowdlib._types import PathName

FORMAT = 2  # Format 1 lacks the events `skip` and `reinstate`, and the setting `hire_cost`.
_APPLICATION = int.from_bytes(b"crwd")
_PATIENCE, _PAUSE = 60.0, 0.0005  # Seconds to wait for another process, and between tries.
_SCHEMA = """CREATE TABLE events (
    number INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, worker TEXT,
    step INTEGER, task INTEGER, rule INTEGER, label INTEGER, data TEXT, checksum INTEGER NOT NULL
)"""


class CampaignError(OSError):
    """A campaign's file cannot be read or written. The call that raised this changed nothing.

    Examples
    --------
    >>> import crowdlib as cl
    >>> issubclass(cl.CampaignError, OSError)
    True
    """


class Event(NamedTuple):
    """A row of the file, as docs/campaign.md describes it. `worker` and `data` are JSON."""

    number: int
    time: int
    kind: str
    worker: str | None = None
    step: int | None = None
    task: int | None = None
    rule: int | None = None
    label: int | None = None
    data: str | None = None


class Store:
    """A connection to a campaign's file, or to a database in memory if `path` is None."""

    def __init__(self, path: PathName | None) -> None:
        self.path = None if path is None else Path(path).absolute()
        self._connect()

    @classmethod
    @contextmanager
    def creating(cls, path: PathName | None, events: Sequence[Event]) -> Iterator["Store"]:
        """Yield a new store that starts with `events`, and is on disk once the block ends.

        Until then the file is empty, or has a journal by which SQLite empties it. So an empty
        file is taken over, and any other is left as it is.
        """
        taken = FileExistsError(
            f"{path} exists already. Carry on with Campaign.open, or choose another path."
        )
        if path is not None:
            if _size(path) and not Path(f"{path}-journal").exists():
                raise taken
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).touch()
        store = cls(path)
        with store.writing():
            if path is not None and _size(path):
                raise taken
            store._run(f"PRAGMA application_id = {_APPLICATION}")
            store.upgrade()
            store._run(_SCHEMA)
            store.append(events)
            yield store

    @classmethod
    def open(cls, path: PathName) -> "Store":
        """Return the store in an existing file, once its format and structure have been checked."""
        absent = FileNotFoundError(f"There is no campaign at {path}. Campaign.create makes one.")
        if not Path(path).is_file():
            raise absent
        store = cls(path)
        if store._run("PRAGMA application_id") != [(_APPLICATION,)]:
            raise store.damaged("it lacks a campaign's header") if _size(path) else absent
        if (version := store._run("PRAGMA user_version")[0][0]) > FORMAT:
            raise CampaignError(
                f"{path} has the newer format version {version}, and this crowdlib reads up to "
                f"version {FORMAT}. Upgrade crowdlib. The file is unchanged."
            )
        if (report := store._run("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise store.damaged(report.splitlines()[-1])
        return store

    def after(self, number: int) -> list[Event]:
        """Return the events that follow this one, each checked against its checksum."""
        rows = self._run("SELECT * FROM events WHERE number > ? ORDER BY number", number)
        for expected, row in enumerate(rows, number + 1):
            if row[0] != expected or row[-1] != _checksum(row[:-1]):
                raise self.damaged(f"event {expected} is missing or altered")
        return [Event._make(row[:-1]) for row in rows]

    def append(self, events: Sequence[Event]) -> None:
        """Add events, inside `writing`."""
        for event in events:
            self._run("INSERT INTO events VALUES (?,?,?,?,?,?,?,?,?,?)", *event, _checksum(event))

    def upgrade(self) -> None:
        """Mark the file with today's format, inside the `writing` that first needs it."""
        self._run(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, and store all of the block's events on disk or none of them."""
        try:
            self._run("BEGIN IMMEDIATE")
            yield
            self._run("COMMIT")
        finally:
            if not self._closed and self._connection.in_transaction:
                self._connection.rollback()

    def close(self) -> None:
        """Let go of the file."""
        self._closed = True
        self._connection.close()

    def damaged(self, sign: object) -> CampaignError:
        """Return the error for a file that does not hold what was written to it."""
        return CampaignError(
            f"{self.path} is damaged, or is not a campaign: {sign}. It has been left as it is. "
            "Restore a copy."
        )

    def _connect(self) -> None:
        address = ":memory:" if self.path is None else f"{self.path.as_uri()}?mode=rw"
        try:
            self._connection = sqlite3.connect(
                address, timeout=0, isolation_level=None, check_same_thread=False, uri=True
            )
        except sqlite3.Error as error:
            raise self._explained(error) from error
        self._process, self._closed = os.getpid(), False

    def _run(self, statement: str, *values: object) -> list[Any]:
        """Return a statement's rows. SQLite's own waiting backs off, which starves a process."""
        if self._closed:
            raise ValueError("This campaign is closed. Campaign.open carries on from its file.")
        if self._process != os.getpid():  # A connection must not cross a fork.
            self._connect()
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return self._connection.execute(statement, values).fetchall()
            except (sqlite3.Error, UnicodeDecodeError) as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._explained(error) from error
            time.sleep(_PAUSE)

    def _explained(self, error: Exception) -> CampaignError:
        cause = {
            sqlite3.SQLITE_FULL: "the disk is full",
            sqlite3.SQLITE_IOERR: "the disk is full or failing",
            sqlite3.SQLITE_BUSY: f"another program has kept it locked for {_PATIENCE:g} seconds",
            sqlite3.SQLITE_READONLY: "it is read-only, or was moved while open",
            sqlite3.SQLITE_CANTOPEN: "it or its folder is not writable, or the disk is full",
        }.get(_code(error))
        cut_short = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHORT_READ
        if cause is None or cut_short:
            return self.damaged(error)
        return CampaignError(
            f"Cannot use {self.path}: {cause} ({error}). This call stored nothing and everything "
            "before it is safe, so repeat it once that is put right."
        )


def is_campaign(source: object) -> bool:
    """Say whether `source` is the path of a campaign's file, going by its SQLite header."""
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return False
    address = f"{Path(source).absolute().as_uri()}?immutable=1"
    try:  # Closing a plain handle on the file would drop the locks of this process's campaigns.
        with closing(sqlite3.connect(address, uri=True)) as file:
            return bool(file.execute("PRAGMA application_id").fetchone() == (_APPLICATION,))
    except sqlite3.DatabaseError:
        return False


def _size(path: PathName) -> int:
    return Path(path).stat().st_size if Path(path).exists() else 0


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _checksum(row: tuple[object, ...]) -> int:
    """SQLite notices a broken structure, but not a changed value."""
    return crc32("|".join(map(str, row)).encode())
