"""Models and files, from this machine if they are here and otherwise from the Hugging Face hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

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

    @property
    def width(self) -> int | None:
        config = self.config.get("text_config") or self.config
        return next((config[key] for key in ("hidden_size", "d_model", "n_embd", "dim") if config.get(key)), None)


def find_model(name: str, revision: str | None) -> Model:
    """Pins the model without loading it. A copy that is already here needs no network."""
    folder = Path(name).expanduser()
    if (folder / "config.json").is_file():
        stats = {file.name: file.stat() for file in folder.iterdir() if file.is_file()}
        stamp = digest({name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()})
        return Model(str(folder.resolve()), stamp, json.loads((folder / "config.json").read_bytes()))
    config = hub_file(name, "config.json", revision, MODEL_ADVICE)
    return Model(name, config.parent.name, json.loads(config.read_bytes()))


@cache
def pinned(name: str, revision: str | None) -> dict[str, Any]:
    """Options for `from_pretrained`, which without a hub would retry for minutes before using the copy that is here."""
    options = {"revision": revision, "trust_remote_code": False, "local_files_only": True}
    if not Path(name).is_dir():
        with suppress(InputError), explaining(name, MODEL_ADVICE):
            _ask_once(name, "config.json", revision)
            options["local_files_only"] = False
    return options


def hub_file(repository: str, name: str, revision: str | None, advice: str) -> Path:
    import huggingface_hub as hub

    with explaining(repository, advice):
        cached = hub.try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        _ask_once(repository, name, revision)
        return Path(hub.hf_hub_download(repository, name, revision=revision))


def _ask_once(repository: str, name: str, revision: str | None) -> None:
    """Raises at once where a download would keep trying."""
    import huggingface_hub as hub

    hub.get_hf_file_metadata(hub.hf_hub_url(repository, name, revision=revision), timeout=PATIENCE_SECONDS)


@contextmanager
def explaining(wanted: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client and its HTTP library share no base class
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(f"cannot get {wanted} from the Hugging Face hub ({cause}); {advice}") from error
