"""Maps an engine over a Ray Data dataset. It needs `pip install ranvier[ray]`.

>>> results = ranvier.ray.map_batches(dataset, ranvier.build("model.onnx"), workers=8)
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

import ranvier

try:
    import ray.data
except ImportError as error:
    raise ImportError(f"ranvier.ray needs Ray Data: pip install 'ranvier[ray]' ({error})") from error

__all__ = ["map_batches"]

Array = np.ndarray[Any, Any]


def map_batches(
    dataset: ray.data.Dataset,
    engine: ranvier.Engine,
    *,
    batch_size: int = 64,
    workers: int | None = None,
    device: str = "cpu",
    threads: int = 1,
    columns: Mapping[str, str] | None = None,
) -> ray.data.Dataset:
    """Give the dataset with one more column for each output. Rows go along the first axis of inputs and outputs.

    Each worker loads the engine once. One that dies is started again, and its rows are run again.

    Args:
        workers: by default, Ray adds them as it needs them.
        device: "cpu", or "cuda", which reserves a GPU for each worker.
        threads: for each worker, which reserves as many CPUs.
        columns: the column for each input. By default it has the input's name.
    """
    if device not in ("cpu", "cuda"):
        raise ranvier.Error(f"device is {device!r}: expected 'cpu' or 'cuda', since Ray chooses each worker's GPU")
    for port in engine.inputs + engine.outputs:
        if port.is_sequence or port.key_dtype is not None or port.shape == ():
            raise ranvier.Error(f"'{port.name}' is not a tensor with an axis for the rows of a dataset")
    sources = {port.name: port.name for port in engine.inputs}
    if unknown := (columns or {}).keys() - sources.keys():
        raise ranvier.Error(f"columns names {sorted(unknown)}, but the model's inputs are {list(sources)}")

    # As an array in the object store, it reaches each machine once, and is shared by the workers there.
    file = ray.put(np.frombuffer(engine.serialize(), np.uint8))
    return dataset.map_batches(
        _Worker,
        fn_constructor_args=([file], device, threads, sources | dict(columns or {})),
        compute=ray.data.ActorPoolStrategy(size=workers),
        batch_size=batch_size,
        batch_format="numpy",
        num_cpus=threads,
        num_gpus=int(device == "cuda"),
        max_restarts=-1,
        max_task_retries=-1,
    )


class _Worker:
    def __init__(self, file: list[Any], device: str, threads: int, columns: dict[str, str]) -> None:
        self._engine = ranvier.load(ray.get(file[0]).data, device=device, threads=threads)
        self._ports = self._engine.inputs
        self._columns = columns
        first_sizes = [port.shape[0] for port in self._ports if port.shape]
        self._fixed_rows = next((size for size in first_sizes if isinstance(size, int)), None)

    def __call__(self, batch: dict[str, Array]) -> dict[str, Array]:
        for name, column in self._columns.items():
            if column not in batch:
                raise ranvier.Error(f"input '{name}' needs the column '{column}', but the dataset has {list(batch)}")
        inputs = {name: batch[column] for name, column in self._columns.items()}
        count = len(next(iter(batch.values())))
        if count == 0:
            return batch
        # Rows that differ in shape arrive as an array of arrays, and can only run one by one.
        is_ragged = any(
            array.dtype.hasobject and len({np.shape(row) for row in array}) > 1 for array in inputs.values()
        )
        step = 1 if is_ragged else self._fixed_rows or count
        parts = [self._run(inputs, start, min(step, count - start)) for start in range(0, count, step)]
        return batch | {name: _join([part[name] for part in parts]) for name in parts[0]}

    def _run(self, inputs: dict[str, Array], start: int, count: int) -> dict[str, Array]:
        rows = self._fixed_rows or count
        feed = {}
        for port in self._ports:
            array = inputs[port.name][start : start + count]
            if array.dtype.hasobject and np.ndim(array[0]) + (port.dtype != np.dtype(object)) > 0:
                array = np.stack(list(array))
            if rows > count:
                array = array[np.minimum(np.arange(rows), count - 1)]
            # A dataset that was read from text or made from Python's numbers has only 64-bit types.
            if port.dtype is not None and port.dtype.kind == "f" and array.dtype.kind in "fiu":
                array = array.astype(port.dtype, copy=False)
            elif port.dtype is not None and port.dtype.kind in "iu" and array.dtype.kind in "iu":
                array = _narrowed(array, port)
            feed[port.name] = array
        outputs = self._engine.run(feed)
        for name, output in outputs.items():
            if np.shape(output)[:1] != (rows,):
                raise ranvier.Error(f"output '{name}' has the shape {np.shape(output)}, which is not {rows} rows")
        return {name: output[:count] for name, output in outputs.items()}


def _narrowed(integers: Array, port: ranvier.Port) -> Array:
    narrow = integers.astype(port.dtype, copy=False)
    if narrow is not integers and not np.array_equal(narrow, integers):
        raise ranvier.Error(f"input '{port.name}' is {port.dtype}, and its column holds numbers that do not fit")
    return narrow


def _join(parts: list[Array]) -> Array:
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row for part in parts for row in part), object)
