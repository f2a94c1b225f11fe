"""Models and data sets, from this machine if they are here and otherwise from the Hugging Face hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from raysearch.errors import InputError
from raysearch.identity import digest

PATIENCE_SECONDS = 10
MODEL_ADVICE = "give the path of a local model folder instead"


@dataclass(frozen=True)
class Model:
    name: str
    revision: str  # a hub commit, or a digest of a local folder's files
    config: dict[str, Any]

    @property
    def depth(self) -> int:
        """The number of layers; of an encoder-decoder, the decoder's."""
        config = self.config.get("text_config") or self.config
        keys = ("num_decoder_layers", "decoder_layers", "num_hidden_layers", "num_layers", "n_layer", "n_layers")
        depth = next((config[key] for key in keys if config.get(key)), None)
        if depth is None:
            raise InputError(f"the config.json of {self.name} does not say how many layers it has")
        return int(depth)


def find_model(name: str, revision: str | None) -> Model:
    """Pins the model without loading it. A copy that is already here needs no network."""
    folder = Path(name).expanduser()
    if (folder / "config.json").is_file():
        stats = {file.name: file.stat() for file in folder.iterdir() if file.is_file()}
        stamp = digest({name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()})
        return Model(str(folder.resolve()), stamp, json.loads((folder / "config.json").read_bytes()))
    config = hub_file(name, "config.json", revision, MODEL_ADVICE)
    return Model(name, config.parent.name, json.loads(config.read_bytes()))


def hub_file(repository: str, name: str, revision: str | None, advice: str) -> Path:
    import huggingface_hub as hub

    with _explaining(repository, advice):
        cached = hub.try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, name, revision=revision), timeout=PATIENCE_SECONDS)
        return Path(hub.hf_hub_download(repository, name, revision=revision))


def read_split(name: str, hub_path: tuple[str, ...], split: str, folder: Path | None, columns: list[str]) -> pa.Table:
    """A split of a public data set: FOLDER/NAME/SPLIT.parquet if a folder is given, else the hub's copy."""
    if folder is None:
        return _hub_split(name, hub_path, split).select(columns)
    import pyarrow.parquet as pq

    # The folder may be the data set's own, or the one above it.
    places = [folder / name / f"{split}.parquet", folder / f"{split}.parquet"]
    file = next((place for place in places if place.is_file()), None)
    if file is None:
        raise InputError(f"--data or RAYSEARCH_DATA: there is no {places[0]}")
    try:
        table = pq.ParquetFile(file).read()
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{file} is not a readable Parquet file: {error}") from error
    table = table.rename_columns([column.strip().lower() for column in table.column_names])
    if missing := [column for column in columns if column not in table.column_names]:
        raise InputError(f"{file} has no column {', '.join(missing)}; it has {', '.join(table.column_names)}")
    return table.select(columns)


def _hub_split(name: str, hub_path: tuple[str, ...], split: str) -> pa.Table:
    import datasets
    import huggingface_hub as hub

    advice = f"save it as FOLDER/{name}/{{train,validation,test}}.parquet and pass --data FOLDER or set RAYSEARCH_DATA"
    with _explaining(f"the data set {hub_path[0]}", advice):
        # `datasets` retries for minutes, which is worth it only if it has a copy to fall back on.
        if not (Path(datasets.config.HF_DATASETS_CACHE) / hub_path[0].replace("/", "___")).is_dir():
            hub.dataset_info(hub_path[0], timeout=PATIENCE_SECONDS)
        return datasets.load_dataset(*hub_path, split=split).with_format("arrow")[:]


@contextmanager
def _explaining(wanted: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client and its HTTP library share no base class
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(f"cannot get {wanted} from the Hugging Face hub ({cause}); {advice}") from error
