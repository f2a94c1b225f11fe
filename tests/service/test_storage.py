import pyarrow.parquet as pq
import pytest

from raysearch import InputError, Trial
from raysearch.cache import Cache
from raysearch.console import redact
from raysearch.errors import StorageError
from raysearch.settings import Settings
from raysearch.storage import Location, create_once


def squares(settings, gates, count):
    cache = Cache(settings.cache, None)
    return [
        settings.cache / name
        for name in cache.map(
            "tests.support.toys:Square", {"gates": str(gates)}, [[{"n": n}] for n in range(count)], ""
        )
    ]


def test_only_missing_or_cut_shards_are_computed(settings, tmp_path):
    whole, cut, _ = squares(settings, tmp_path, 3)
    cut.write(cut.read()[:-9])
    written = (tmp_path / whole.uri).stat().st_mtime_ns
    assert [pq.read_table(shard.uri)["square"][0].as_py() for shard in squares(settings, tmp_path, 4)] == [0, 1, 4, 9]
    assert (tmp_path / whole.uri).stat().st_mtime_ns == written


def test_a_checkpoint_brings_back_the_curve_unless_it_is_cut_short(tmp_path):
    def trial():
        return Trial(None, 0, Location(str(tmp_path)))

    first, second = trial(), trial()
    first.report({"loss": 2}, step=10)
    first.checkpoint(b"state\n")
    assert (second.restore(), second.curve[0].step, second.metrics) == (b"state\n", 10, {"loss": 2})
    (tmp_path / ".checkpoint").write_bytes((tmp_path / ".checkpoint").read_bytes()[:-1])
    assert trial().restore() is None


def test_a_database_that_was_half_built_leaves_nothing(tmp_path):
    def build(file):
        file.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        create_once(tmp_path / "new" / "study.db", build)
    assert list((tmp_path / "new").iterdir()) == []


def test_a_failed_write_names_the_place(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match=r"cannot write .*file/below"):
        Location(str(tmp_path / "file" / "below")).write(b"")


def test_state_in_a_jobs_own_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="throw-away"):
        Settings.from_environment(tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1/state")


@pytest.mark.parametrize(
    "text", ["postgresql://me:se@cr/et@db:5432/x", "https://me:secret@mlflow", "host=db password=secret"]
)
def test_passwords_are_hidden(text):
    assert "***" in redact(text) and "cr" not in redact(text)
