"""A suite of tables and queries, and the folder that it is read from."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

from .engines import BenchError
from .sqltext import statements


@dataclass
class About:
    """What a folder's about.json may say."""
    title: str = ""
    mean: float = 0  # targets, as multiples of DuckDB's time
    worst: float = 0
    aim: float = 0  # for the mean
    tenth: str = ""  # the name of the same suite with a tenth of the rows


@dataclass
class Suite:
    name: str
    schema: str
    tables: dict[str, Path]
    queries: dict[str, str]
    about: About = field(default_factory=About)

    def fingerprint(self) -> str:
        """Changes when loaded tables would be out of date."""
        files = [(table, path.stat().st_size, path.stat().st_mtime_ns)
                 for table, path in self.tables.items()]
        return f"{crc32(repr((self.schema, files)).encode()):08x}"


def read_query(path: Path) -> str:
    found = statements(path.read_text())
    if len(found) != 1:
        raise BenchError(f"{path} must hold one statement, not {len(found)}")
    return found[0]


def read_about(path: Path) -> About:
    try:
        return About(**json.loads(path.read_text())) if path.exists() else About()
    except (TypeError, ValueError) as error:
        raise BenchError(f"{path}: {error}") from error


def read_folder(folder: Path) -> Suite:
    folder = folder.resolve()
    schema = folder / "schema.sql"
    tables = {path.stem.lower(): path for path in sorted(folder.glob("*.csv"))}
    queries = {path.stem: read_query(path) for path in sorted(folder.glob("queries/*.sql"))}
    if not (schema.exists() and tables and queries):
        raise BenchError(f"{folder} must hold schema.sql, TABLE.csv and queries/*.sql")
    about = read_about(folder / "about.json")
    about.title = about.title or folder.name
    definitions = ";\n".join(statements(schema.read_text()))
    # A table is loaded after those that its foreign keys refer to.
    created = re.findall(r"create\s+table\s+(\w+)", definitions.lower())
    if unknown := [table for table in tables if table not in created]:
        raise BenchError(f"{schema} does not create {', '.join(unknown)}")
    return Suite(re.sub(r"\W", "_", folder.name.lower()), definitions,
                 {table: tables[table] for table in created if table in tables}, queries, about)
