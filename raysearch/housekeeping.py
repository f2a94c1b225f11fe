"""Removing a search or the cache. Neither happens while a search is running."""

from collections import Counter
from contextlib import ExitStack

from raysearch.search.database import Database, database_errors, search_names
from raysearch.search.study import Study
from raysearch.settings import Settings


def delete_search(settings: Settings, name: str) -> None:
    """The study goes last, so a deletion that was cut short can be run again."""
    from raysearch.tracking.runs import delete_runs

    database = Database(settings, name)
    with database_errors(), database.locked(1):
        study = Study.open(settings, name)
        delete_runs(study)
        study.delete()
        database.remove_files()


def cache_entries(settings: Settings) -> list[tuple[str, int, int]]:
    """What each folder of the cache holds, its files and its bytes."""
    files, sizes = Counter[str](), Counter[str]()
    for name, size in settings.cache.sizes().items():
        folder = name.partition("/")[0]
        files[folder] += 1
        sizes[folder] += size
    labels = {folder: (settings.cache / folder / ".label").read() or folder.encode() for folder in sizes}
    return [(labels[folder].decode(), files[folder], size) for folder, size in sizes.most_common()]


def clear_cache(settings: Settings) -> None:
    with database_errors(), ExitStack() as locks:
        for name in search_names(settings):
            locks.enter_context(Database(settings, name).locked(1))
        settings.cache.remove()
