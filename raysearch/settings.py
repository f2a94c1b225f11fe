"""Where state lives: each store's embedded default, unless the environment names another."""

import os
from dataclasses import dataclass
from pathlib import Path

from raysearch.errors import InputError
from raysearch.storage import Location


@dataclass(frozen=True)
class Settings:
    home: Path
    storage: Location
    data: Path | None
    study_url: str | None
    tracking_uri: str | None

    @classmethod
    def from_environment(cls, home: str | Path | None = None, data: str | Path | None = None) -> Settings:
        folder = _absolute(home or os.environ.get("RAYSEARCH_HOME") or "~/.raysearch")
        if folder.is_file():
            raise InputError(f"--home or RAYSEARCH_HOME: {folder} is a file, not a folder")
        storage = os.environ.get("RAYSEARCH_STORAGE") or str(folder)
        if "://" in storage and not storage.startswith("s3://"):
            raise InputError(f"RAYSEARCH_STORAGE: {storage} must be a path or start with s3://")
        for setting, place in (("RAYSEARCH_HOME", str(folder)), ("RAYSEARCH_STORAGE", storage)):
            if "://" not in place and "working_dir_files" in _absolute(place).parts:
                raise InputError(f"{setting}: {place} is in the job's throw-away folder; give an absolute path")
        if data and not _absolute(data).exists():
            raise InputError(f"--data: there is no {_absolute(data)}")
        data = (
            data if data and _absolute(data).is_dir() else os.environ.get("RAYSEARCH_DATA")
        )  # a file is `data.dataset`
        return cls(
            home=folder,
            storage=Location(storage.rstrip("/") if "://" in storage else str(_absolute(storage))),
            data=_absolute(data) if data else None,
            study_url=os.environ.get("RAYSEARCH_STUDY_URL") or None,
            tracking_uri=os.environ.get("MLFLOW_TRACKING_URI") or None,
        )

    @property
    def mlflow_file(self) -> Path:
        return self.home / "mlflow.db"

    @property
    def mlflow_uri(self) -> str:
        return self.tracking_uri or f"sqlite:///{self.mlflow_file}"

    @property
    def cache(self) -> Location:
        return self.storage / "cache"


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()
