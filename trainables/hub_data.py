"""Data sets from the Hugging Face hub."""

from pathlib import Path

import pyarrow as pa

from trainables.hub import PATIENCE_SECONDS, explaining


def hub_splits(name: str, path: tuple[str, ...]) -> dict[str, pa.Table]:
    """`path` is the data set's id, which may end in @REVISION, and then its configuration if it has several."""
    import datasets
    import huggingface_hub as hub

    repository, _, revision = path[0].partition("@")
    advice = f"save it as FOLDER/{name}/{{train,validation,test}}.parquet and pass --data FOLDER or set RAYSEARCH_DATA"
    with explaining(f"the data set {repository}", advice):
        # `datasets` retries for minutes, which is worth it only if it has a copy to fall back on.
        if not (Path(datasets.config.HF_DATASETS_CACHE) / repository.replace("/", "___")).is_dir():
            hub.dataset_info(repository, timeout=PATIENCE_SECONDS)
        splits = datasets.load_dataset(repository, *path[1:], revision=revision or None)
        return {split: rows.with_format("arrow")[:] for split, rows in splits.items()}
