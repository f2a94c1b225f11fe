"""The database that holds a search's study: a SQLite file of its own, or a shared PostgreSQL server."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import filelock
import optuna
import sqlalchemy

from raysearch.errors import InputError, RaysearchError, StorageError
from raysearch.identity import seed_from
from raysearch.settings import Settings
from raysearch.storage import create_once

NAME = re.compile(r"\w[\w.+ -]{0,99}(?<![ .])")
SCHEMA_LOCK = 0
optuna.logging.set_verbosity(optuna.logging.ERROR)


class Busy(RaysearchError):
    """Another process is driving the search."""


@contextmanager
def database_errors() -> Iterator[None]:
    try:
        yield
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError, sqlite3.Error) as error:
        cause: Any = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise StorageError(f"the study's database failed: {str(cause).strip()}") from error


class Database:
    def __init__(self, settings: Settings, name: str) -> None:
        if not NAME.fullmatch(name):
            rule = "start with a letter or digit, and use at most 100 letters, digits, spaces and . _ + -"
            raise InputError(f"{name!r} cannot be a search's name: {rule}; choose one with --name")
        self.name, self.url = name, _server_url(settings)
        self.file = settings.home / "searches" / name / "study.db"

    def open(self, create: bool) -> optuna.storages.RDBStorage | None:
        if self.url:
            with _advisory_lock(self.url, SCHEMA_LOCK, "60s"):  # two first users must not both create the tables
                return optuna.storages.RDBStorage(self.url, engine_kwargs={"pool_pre_ping": True})
        if create:
            create_once(self.file, _build_sqlite)
        if not self.file.exists():
            return None
        return optuna.storages.RDBStorage(f"sqlite:///{self.file}", engine_kwargs={"connect_args": {"timeout": 60}})

    @contextmanager
    def locked(self, wait_seconds: float) -> Iterator[None]:
        """The lock goes with its holder's process or connection, so a dead driver blocks nobody."""
        busy = Busy(f"{self.name} is being run by another process; wait for it, or choose another --name")
        if self.url:
            with _advisory_lock(self.url, seed_from(self.name), f"{int(wait_seconds * 1000) or 1}ms", busy):
                yield
            return
        self.file.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.file.with_name("driver.lock")).acquire(wait_seconds)
        except filelock.Timeout:
            raise busy from None
        with held:
            yield

    def is_locked(self) -> bool:
        try:
            with self.locked(0):
                return False
        except Busy:
            return True

    def remove_files(self) -> None:
        if not self.url:
            shutil.rmtree(self.file.parent)


def search_names(settings: Settings) -> list[str]:
    if not settings.study_url:
        return sorted(file.parent.name for file in settings.home.glob("searches/*/study.db"))
    storage = Database(settings, "any").open(create=False)
    assert storage is not None
    return sorted(study.study_name for study in storage.get_all_studies() if "search" in study.user_attrs)


def _server_url(settings: Settings) -> str | None:
    if settings.study_url is None:
        return None
    scheme, _, rest = settings.study_url.partition("://")
    if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise InputError("RAYSEARCH_STUDY_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE")
    return f"postgresql+psycopg://{rest}"


def _build_sqlite(file: Path) -> None:
    optuna.storages.RDBStorage(f"sqlite:///{file}").engine.dispose()
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")  # so that `show` never waits for the driver


@contextmanager
def _advisory_lock(url: str, key: int, wait: str, busy: Busy | None = None) -> Iterator[None]:
    # Keep-alives let the server notice, within half a minute, a driver whose machine has gone.
    options = f"-c lock_timeout={wait} -c tcp_keepalives_idle=10 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=3"
    arguments = {"connect_timeout": 10, "options": options}
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=arguments)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            connection.execute(sqlalchemy.text("SELECT pg_advisory_lock(:key)"), {"key": key})
        except sqlalchemy.exc.OperationalError as error:
            raise busy or error from None
        yield
