"""The models in tests/cases: real exports, faults that users report against other engines, and broken files."""

import json
import shutil
from pathlib import Path

import onnx
import pytest

import ranvier
from onnx_support import assert_same

CASES = Path(__file__).parent.parent / "cases"


def cases_in(*groups):
    return [pytest.param(case, id=case.name) for group in groups for case in sorted((CASES / group).iterdir())]


def tensors(folder, kind):
    files = sorted(folder.glob(f"{kind}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in map(onnx.load_tensor, files)}


@pytest.mark.parametrize("case", cases_in("exporters", "field"))
def test_valid_model(case, tmp_path):
    spec = json.loads((case / "case.json").read_text())
    copy = shutil.copytree(case, tmp_path / "case", ignore=shutil.ignore_patterns("test_data_set_*"))
    built = ranvier.build(copy / "model.onnx")
    for file in filter(Path.is_file, copy.rglob("*")):
        file.write_bytes(b"")
    built.save(tmp_path / "model.engine")

    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    for engine in (built, ranvier.load(tmp_path / "model.engine")):
        for data in data_sets * 2:
            got, wanted = engine.run(tensors(data, "input")), tensors(data, "output")
            assert list(got) == list(wanted)
            assert_same(list(got.values()), list(wanted.values()), spec["rtol"], spec["atol"])


@pytest.mark.parametrize("case", cases_in("invalid"))
def test_invalid_model(case):
    with pytest.raises(ranvier.Error) as raised:
        ranvier.build(case / "model.onnx")
    message = str(raised.value).replace(case.name, "").lower()
    for word in json.loads((case / "case.json").read_text())["mentions"]:
        assert word.lower() in message
