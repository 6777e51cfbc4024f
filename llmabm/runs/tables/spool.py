"""A table that grows day by day, and waits on disk once it is large."""

import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...io.files import cannot_write

_ROWS_IN_MEMORY, _PARTS_IN_MEMORY = 200_000, 24


class Spool:
    """Its file has no name, so not even a kill leaves it behind. Later rows may have more columns."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._waiting, self._rows = folder, list[pa.Table](), 0
        self._file: IO[bytes] | None = None
        self._stored: list[tuple[int, int, pa.Schema]] = []

    def add(self, columns: Mapping[str, Any]) -> None:
        """Append rows. The arrays must not be changed afterwards."""
        self._waiting.append(table := pa.table(columns))
        self._rows += len(table)
        if self._rows > _ROWS_IN_MEMORY or len(self._waiting) == _PARTS_IN_MEMORY:
            self._put_aside(self._joined())
            self._waiting, self._rows = [], 0

    def write(self, path: Path) -> None:
        """Write the rows so far as Parquet, unless nothing was ever added."""
        if schemas := [schema for *_, schema in self._stored] + [each.schema for each in self._waiting]:
            schema = pa.unify_schemas(list(dict.fromkeys(schemas)), promote_options="permissive")
            with pq.ParquetWriter(path, schema, compression="zstd") as file:
                for part in self._parts():
                    whole = pa.concat_tables([schema.empty_table(), part], promote_options="permissive")
                    file.write_table(whole)

    def _joined(self) -> pa.Table:
        return pa.concat_tables(self._waiting, promote_options="permissive")

    def _put_aside(self, table: pa.Table) -> None:
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
            stream.write_table(table)
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.seek(0, 2)
            self._stored.append((start, self._file.write(sink.getvalue()), table.schema))
            self._file.flush()
        except OSError as error:
            raise cannot_write(self._folder or Path(tempfile.gettempdir()), error) from error

    def _parts(self) -> Iterator[pa.Table]:
        for start, size, _ in self._stored:
            assert self._file is not None
            self._file.seek(start)
            yield pa.ipc.open_stream(self._file.read(size)).read_all()
        if self._waiting:
            yield self._joined()
