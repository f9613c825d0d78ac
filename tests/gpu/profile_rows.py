"""Reads a profile's Parquet files as a user would, through the DuckDB that ships with gputap."""

import ctypes
import functools
from types import SimpleNamespace

from support.paths import BUILD


@functools.cache
def duckdb():
    library = ctypes.CDLL(str(BUILD / "libduckdb.so"))
    for name in ("duckdb_result_error", "duckdb_column_name", "duckdb_value_varchar"):
        getattr(library, name).restype = ctypes.c_char_p
    return library


def query(sql):
    db, index = duckdb(), ctypes.c_uint64
    database, connection, result = ctypes.c_void_p(), ctypes.c_void_p(), (ctypes.c_uint64 * 8)()
    assert db.duckdb_open(None, ctypes.byref(database)) == 0
    assert db.duckdb_connect(database, ctypes.byref(connection)) == 0
    assert db.duckdb_query(connection, sql.encode(), result) == 0, db.duckdb_result_error(result)

    def cell(column, row):
        text = (db.duckdb_value_varchar(result, index(column), index(row)) or b"").decode()
        return db.duckdb_column_name(result, index(column)).decode(), int(text) if text.isdigit() else text

    columns, count = range(db.duckdb_column_count(result)), db.duckdb_row_count(result)
    found = [SimpleNamespace(**dict(cell(column, row) for column in columns)) for row in range(count)]
    db.duckdb_destroy_result(result)
    db.duckdb_disconnect(ctypes.byref(connection))
    db.duckdb_close(ctypes.byref(database))
    return found


def table(report, name):
    return f"read_parquet('{report.folder}/{name}/*/*.parquet')"


def rows(report, name):
    """The rows of gpu_events or api_calls in time order, each with its `name`. For one process."""
    return query(
        f"SELECT event.*, names.text AS name FROM {table(report, name)} event"
        f" JOIN {table(report, 'names')} names ON names.id = event.name_id ORDER BY start_ns"
    )
