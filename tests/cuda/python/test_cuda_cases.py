import os

import pytest

import ranvier
import zoo
from gpu_kit import cases, checks
from test_onnx_cases import CASES, cases_in

LOOPS = sorted((CASES / "exporters").glob("keras_*_loop*"))
MODELS = {
    workload.source.stem: workload
    for workload in zoo.workloads({"silero_vad": None})
    if workload.source.suffix == ".graph"
}


def host_steps(engine):
    return [step for step in engine.steps if step.kernel.startswith(("host.", "reference.", "deferred"))]


@pytest.mark.parametrize("case", cases_in("exporters", "field"))
def test_case(case):
    cases.check_case(case)


@pytest.mark.parametrize("name", [name for name in checks.CHECKS if not name.startswith(("pytorch", "cudnn"))])
def test_first_check_of_the_kit(name, double):
    with double.counting() as counts:
        checks.CHECKS[name]()
    # Only a library has algorithms to time.
    assert (counts["timings"] > 0) == name.startswith(("product", "convolution"))


@pytest.mark.parametrize("case", cases_in("exporters"))
def test_an_export_has_no_step_on_the_host(case, monkeypatch):
    monkeypatch.setenv("RANVIER_CUDA_TUNING_SECONDS", "0")
    assert host_steps(ranvier.build(case / "model.onnx", device="cuda")) == []


@pytest.mark.parametrize("name", MODELS)
def test_a_benchmark_model_has_no_step_on_the_host_and_is_one_graph(name, double, tmp_path):
    model, inputs = MODELS[name].model(tmp_path), MODELS[name].inputs()
    with double.without_kernels():
        for precision in ("fp32", "fp16"):
            engine = ranvier.build(model, device="cuda", precision=precision)
            assert host_steps(engine) == []
            for _ in range(4):
                with double.counting() as counts:
                    engine.run(inputs)
            assert (counts["graph launches"], counts["kernel launches"]) == (1, 0)
    os.remove(model)


@pytest.mark.parametrize("case", LOOPS, ids=lambda case: case.name)
def test_a_run_of_a_keras_loop_is_one_graph_launch(case, double):
    engine = ranvier.build(case / "model.onnx", device="cuda")
    inputs = cases.tensors(case / "test_data_set_0", "input")
    with double.counting() as first:
        engine.run(inputs)
    assert first["graph launches"] == 1
    engine.run(inputs)  # the first may have made a block grow, and is then recorded again
    with double.counting() as later:
        engine.run(inputs)
    assert later == {"graph launches": 1, "waits": 1}
