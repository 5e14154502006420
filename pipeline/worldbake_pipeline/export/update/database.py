"""SQLite files: the base, the journal and Luanti's map."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from worldbake_pipeline.base.errors import StoreError


@contextmanager
def transaction(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection that commits if the block ends without an error, and is then closed."""
    try:
        database = sqlite3.connect(f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}", uri=True)
        with closing(database), database:
            yield database
    except sqlite3.Error as error:
        is_damaged = not isinstance(error, sqlite3.OperationalError) or "no such" in str(error)
        raise StoreError(f"{path}: cannot be {'read' if is_damaged else 'written'}: {error}") from None


def read_blocks(path: Path, keys: list[int], match: str = "pos = value") -> dict[int, bytes]:
    """Rows of the table `blocks`. `match` finds the row of the key `value`."""
    with transaction(path) as database:
        query = f"SELECT value, data FROM json_each(?) CROSS JOIN blocks ON {match}"
        return {
            key: data if isinstance(data, bytes) else b"" for key, data in database.execute(query, [json.dumps(keys)])
        }
