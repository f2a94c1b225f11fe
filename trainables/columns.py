"""Tensors as Parquet columns, bit for bit."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor

from raysearch.storage import Location


def to_column(tensor: Tensor) -> pa.Array:
    """One row per leading index. Arrow has no bf16, so its bits travel as int16."""
    bits = tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor
    return pa.FixedShapeTensorArray.from_numpy_ndarray(bits.contiguous().numpy())


def from_column(column: pa.ChunkedArray) -> Tensor:
    is_shaped = isinstance(column.type, pa.FixedShapeTensorType)
    tensor = torch.tensor(column.combine_chunks().to_numpy_ndarray() if is_shaped else column.to_numpy())
    return tensor.view(torch.bfloat16) if tensor.dtype == torch.int16 else tensor


def read_tensors(shards: Sequence[Location], names: Sequence[str]) -> dict[str, Tensor]:
    table = read_table(shards, names)
    return {name: from_column(table[name]) for name in names}


def read_table(shards: Sequence[Location], names: Sequence[str] | None = None) -> pa.Table:
    return pa.concat_tables(pq.ParquetFile(shard.open()).read(names) for shard in shards)
