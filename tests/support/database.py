"""Spares a new Prefect server its migrations, which take longer than most tests."""

import sqlite3
from contextlib import closing


def copy_schema(server, home):
    """Gives `home` an empty database, with the tables of that running server's."""
    home.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(home / "prefect.db")) as copy:
        with closing(sqlite3.connect(server.home / "prefect.db", timeout=60)) as source:
            source.backup(copy)
        for (table,) in copy.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table != "alembic_version":
                copy.execute(f'DELETE FROM "{table}"')
        copy.commit()
        copy.execute("VACUUM")
    return home
