"""What a run has finished, in SQLite: a kill at any moment leaves it whole, and it costs no memory."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any

import orjson

from pyspatial.batch.discovery import Item
from pyspatial.batch.job import Outcome, failure
from pyspatial.errors import InputError
from pyspatial.findings import Finding

Summary = dict[str, Any]

# Exclusive locking lets the write-ahead log do without shared memory, which a network file system lacks.
_OPENING = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS outcomes_v2 (item TEXT PRIMARY KEY, stamp BLOB, summary BLOB);
CREATE TABLE IF NOT EXISTS roots_v1 (one INTEGER PRIMARY KEY, paths TEXT);
CREATE TEMP TABLE listed (item TEXT, is_due INTEGER, stamp BLOB);
"""


class Journal:
    """The outcomes of all runs so far, and the list of this run's items."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def list_items(self, items: Iterable[Item], is_done: Callable[[Item, bytes], bool], looks: int) -> tuple[int, int]:
        """Note this run's items, and count those that are due and those that were done before.

        Only `looks` items are held against their stamps here. The others are due, and carry theirs.
        """
        due = done = 0
        for item in items:
            key, is_due = _encode(item), not item.problem
            if item.problem:
                self._store(key, failure(item.problem))
            known = self._database.execute("SELECT stamp FROM outcomes_v2 WHERE item = ?", [key]).fetchone()
            if (stamp := known and known[0]) and looks:
                is_due, looks = not is_done(item, stamp), looks - 1
                done += not is_due
            due += is_due
            self._database.execute("INSERT INTO listed VALUES (?, ?, ?)", [key, is_due, stamp])
        self._database.commit()
        return due, done

    def due_items(self) -> Iterator[Item]:
        rows = self._database.execute("SELECT item, stamp FROM listed WHERE is_due ORDER BY rowid")
        return (_decode(key, stamp) for key, stamp in rows)

    def record(self, finished: Iterable[tuple[Item, Outcome]]) -> None:
        for item, outcome in finished:
            if outcome.summary is not None:
                self._store(_encode(item), outcome)
        self._database.commit()

    def summaries(self) -> Iterator[tuple[Item, Summary]]:
        """Of this run's items in their order, whichever run did them and whenever."""
        query = "SELECT item, summary FROM listed CROSS JOIN outcomes_v2 USING (item) ORDER BY listed.rowid"
        return ((_decode(key), orjson.loads(summary)) for key, summary in self._database.execute(query))

    def has_work(self) -> bool:
        """Whether any outcome could be used again."""
        return bool(self._database.execute("SELECT 1 FROM outcomes_v2 WHERE stamp NOT NULL LIMIT 1").fetchone())

    def roots(self) -> list[Path]:
        """Those that the outputs name as their origin."""
        row = self._database.execute("SELECT paths FROM roots_v1").fetchone()
        return list(map(Path, json.loads(row[0]))) if row else []

    def keep_roots(self, roots: Sequence[Path]) -> None:
        self._database.execute("INSERT OR REPLACE INTO roots_v1 VALUES (1, ?)", [json.dumps(list(map(str, roots)))])
        self._database.commit()

    def _store(self, key: str, outcome: Outcome) -> None:
        self._database.execute("INSERT OR REPLACE INTO outcomes_v2 VALUES (?, ?, ?)", [key, *outcome])


@contextmanager
def open_journal(path: Path | None) -> Iterator[Journal]:
    """Without a path it lasts for this run only."""
    try:
        with closing(sqlite3.connect(path or "")) as database:
            database.executescript(_OPENING)
            yield Journal(database)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path or 'The temporary folder'}: cannot keep the run's journal: {error}. Check the free space, or "
            "delete the file to start afresh.",
            "system-error",
        ) from error


def _encode(item: Item) -> str:
    # orjson refuses a name that is not UTF-8.
    return json.dumps([item.path, item.name, item.problem and astuple(item.problem), *item[3:-1]])


def _decode(key: str, stamp: bytes | None = None) -> Item:
    path, name, problem, output, place, is_clip = json.loads(key)
    return Item(path, name, problem and Finding(*problem), output, place, is_clip, stamp)
