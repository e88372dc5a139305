"""`ranvier-trtexec`, as a user runs it."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import ranvier
from exporter_cases import DETECTOR, LSTM, PERMUTE, assert_close, data_sets
from onnx_support import parse
from test_plugins import adds, plain

PROGRAM = Path(ranvier.__file__).parents[2] / "bin" / "ranvier-trtexec"
QUICKLY = "--duration=0 --warmUp=0"
STATISTICS = r"min = (\S+) ms, max = (\S+) ms, mean = (\S+) ms, median = (\S+) ms"
TWO = "g (float[n, 3] left, float[n, 3] right) => (float[n, 3] y) { y = Sub(left, right) }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for name, model in {"LSTM": LSTM, "PERMUTE": PERMUTE, "DETECTOR": DETECTOR}.items():
        Path(name).symlink_to(model)
    onnx.save(parse(TWO), "TWO")


def trtexec(line, *, passes=True):
    """Gives what it printed, after checking the status and the form of each line."""
    done = subprocess.run([PROGRAM, *shlex.split(line)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    first, *log, last = done.stdout.splitlines()
    assert done.returncode == (0 if passes else 1), done.stdout
    assert first.startswith("&&&& RUNNING TensorRT.trtexec [TensorRT v")
    assert last == first.replace("RUNNING", "PASSED" if passes else "FAILED")
    assert all(re.match(r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[[EWIV]\] ", each) for each in log)
    return "\n".join(log)


def exported(path):
    return json.loads(Path(path).read_text())


def output_arrays(path):
    shapes = [[int(size) for size in each["dimensions"].split("x")] for each in exported(path)]
    return [np.float32(each["values"]).reshape(shape) for each, shape in zip(exported(path), shapes)]


def test_the_reported_command_lines():
    assert "args_0 with dimensions 1x60x8" in trtexec("--optShapes='args_0':1x60x8 --onnx=LSTM")
    assert "y with dimensions 2x4x8x8" in trtexec("--explicitBatch --onnx=PERMUTE --shapes=x:2x64x4")
    log = trtexec("--onnx=DETECTOR --fp16=enable --workspace=5500 --batch=1 --saveEngine=a.trt --verbose")
    assert "Automatically overriding shape to: 1x1x1x3" in log and "[V] [TRT] " in log
    assert ranvier.load("a.trt").inputs[0].name == "input_tensor:0"
    trtexec(
        r"--explicitBatch --optShapesCalib=:1x1024x1024x3 --optShapes=:1x1024x1024x3 --onnx=DETECTOR --saveEngine=b.trt"
        r" --shapes=\'input_tensor:0\':1x1024x1024x3 --fp16=enable --workspace=5500 --useCudaGraph=enable"
        " --exportTimes=times.json --verbose"
    )
    assert exported("times.json")[-1]["endD2hMs"] >= 3200
    log = trtexec("--loadEngine=b.trt --shapes=input_tensor:0:1x64x48x3")
    assert "outside its profile of 1x1024x1024x3" in log and "Selected Device: CPU" in log


def test_the_summary_is_that_of_the_exported_times():
    log = trtexec(f"--onnx=LSTM {QUICKLY} --iterations=20 --avgRuns=5 --percentile=50,90 --exportTimes=t.json")
    runs = exported("t.json")
    phases = {f"{end}{phase}Ms" for end in ("start", "end") for phase in ("Enq", "H2d", "Compute", "D2h")}
    assert len(runs) == 20 and runs[0].keys() == phases | {"h2dMs", "computeMs", "d2hMs", "latencyMs"}
    assert log.count("Average on 5 runs") == 4

    summary = [line.split("[I] ")[1] for line in log[log.index("=== Performance summary") :].splitlines()[1:9]]
    assert [line.split(":")[0] for line in summary] == [
        "Throughput", "Latency", "Enqueue Time", "H2D Latency", "GPU Compute Time", "D2H Latency",
        "Total Host Walltime", "Total GPU Compute Time",
    ]  # fmt: skip
    times = np.sort([run["latencyMs"] for run in runs])
    shown = re.search(rf"{STATISTICS}, percentile\(50%\) = (\S+) ms, percentile\(90%\) = (\S+) ms$", summary[1])
    expected = times[0], times[-1], times.mean(), np.median(times), times[9], times[18]
    np.testing.assert_allclose(np.float64(shown.groups()), expected, rtol=1e-4)
    seconds = (runs[-1]["endD2hMs"] - runs[0]["startH2dMs"]) / 1000
    assert float(summary[0].split()[1]) == pytest.approx(20 / seconds, rel=1e-4)


def test_streams_run_side_by_side_and_pause():
    trtexec(f"--onnx=LSTM {QUICKLY} --infStreams=3 --iterations=2 --sleepTime=30 --idleTime=500 --exportTimes=t.json")
    starts = [run["startH2dMs"] for run in exported("t.json")]
    # One after another, the third run would be the second stream's first, and come after a pause.
    assert len(starts) == 6 and starts[0] >= 30 and starts[2] < starts[0] + 500 <= starts[3]


@pytest.mark.parametrize("model", [LSTM, DETECTOR], ids=["lstm", "detector"])
def test_loaded_inputs_give_the_expected_outputs(model):
    for [x], expected in data_sets(model):
        x.tofile("c:x.raw")
        name = ranvier.Model(model).inputs[0].name
        shape = "x".join(map(str, x.shape))
        trtexec(f"""--onnx={model} --shapes=:{shape} --loadInputs="'{name}':c:x.raw" --exportOutput=y.json {QUICKLY}""")
        assert_close(output_arrays("y.json"), expected)


def test_raw_files_and_printed_outputs():
    log = trtexec(f"--onnx=TWO --shapes=*:2x3 --dumpRawBindingsToFile --dumpOutput {QUICKLY}")
    left, right, y = (np.fromfile(f"{n}.2.3.fp32.raw", np.float32) for n in ("left.input", "right.input", "y.output"))
    assert np.array_equal(left - right, y) and np.abs(left).max() <= 1 and y.any()
    assert np.array_equal(np.float32(re.search(r"y: \(2x3\)\n.*\[I\] (.*)", log)[1].split()), y)


def test_formats_change_the_types_of_inputs_and_outputs():
    formats = "--inputIOFormats=fp16:chw,uint8:chw+hwc8 --outputIOFormats=fp16:chw16"
    assert "'chw16' is ignored" in trtexec(f"--onnx=TWO {formats} --saveEngine=e --skipInference")
    y = ranvier.load("e").run({"left": np.float16([[1, 2, 3]]), "right": np.uint8([[0, 5, 200]])})["y"]
    assert_close([y], [np.float16([[1, -3, -197]])])


def test_a_name_from_a_model_stays_text():
    name = '../a"\x1b[2J\nb'
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = name
    onnx.save(model, "m.onnx")
    log = trtexec(f"--onnx=m.onnx --dumpRawBindingsToFile --dumpProfile --exportOutput=y.json {QUICKLY}")
    assert "\x1b" not in log and exported("y.json")[0]["name"] == name
    assert len(list(Path().glob("*.output.*"))) == 1


def test_profiles_are_completed_saved_and_chosen():
    log = trtexec(
        "--onnx=TWO --profile=1 --minShapes=*:4x3 --maxShapes=*:9x3 --profile=0 --optShapes=left:2x3,*:1x3"
        " --saveEngine=e --buildOnly --dumpOptimizationProfile"
    )
    assert "left (profile 0): min=2x3, opt=2x3, max=2x3" in log and "right (profile 0): min=1x3" in log
    assert "left (profile 1): min=4x3, opt=9x3, max=9x3" in log and "Performance summary" not in log
    assert "y with dimensions 9x3" in trtexec(f"--loadEngine=e --useProfile=1 {QUICKLY}")
    assert "outside" not in trtexec(f"--loadEngine=e --useProfile=1 --shapes=*:5x3 {QUICKLY}")


def test_an_engine_from_the_python_api_runs_at_its_opt_shape():
    ranvier.build(LSTM, shapes={"args_0": ((1, 60, 8), (3, 60, 8), (4, 60, 8))}).save("e")
    assert "lstm with dimensions 3x1" in trtexec(f"--loadEngine=e {QUICKLY}")


def test_the_numbers_for_a_shape_tensor_are_its_values():
    onnx.save(parse("g (float[12] x, int64[2] size) => (float y) { y = Reshape(x, size) }"), "m.onnx")
    trtexec("--onnx=m.onnx --optShapes=size:3x4 --saveEngine=e --skipInference")
    assert "y with dimensions 3x4" in trtexec(f"--loadEngine=e {QUICKLY}")


def test_plugin_libraries():
    onnx.save(adds("ForTrtexec"), "m.onnx")
    assert "ForTrtexec" in trtexec("--onnx=m.onnx", passes=False)
    library = plain(Path.cwd(), "ForTrtexec")
    log = trtexec(f"--onnx=m.onnx --plugins=./TWO --dynamicPlugins={library} {QUICKLY}")
    assert re.search(r"\[W\] A plugin library is ignored: .*TWO", log)
    assert "absent.so" in trtexec("--onnx=LSTM --staticPlugins=absent.so", passes=False)


def test_layers_and_their_times():
    log = trtexec(
        f"--onnx=LSTM {QUICKLY} --iterations=7 --dumpProfile --exportProfile=p.json --exportLayerInfo=l.json"
        " --profilingVerbosity=detailed"
    )
    count, *timed = exported("p.json")
    assert count == {"count": 7} and "=== Profile (7 iterations ) ===" in log
    assert sum(layer["percentage"] for layer in timed) == pytest.approx(100, abs=0.01)
    assert all(layer["timeMs"] == pytest.approx(7 * layer["averageMs"], rel=1e-4) for layer in timed)
    info = exported("l.json")
    assert {layer["name"] for layer in timed} <= {layer["Name"] for layer in info["Layers"]}
    assert info["Bindings"] == ["args_0", "lstm"] and "loop" in [layer["LayerType"] for layer in info["Layers"]]


@pytest.mark.parametrize(
    "algorithm, error", [("l0", 1 / 3), ("l1", 2 / 3), ("l2", 4 / 3), ("lInf", 2), ("cos", 1 - 20 / (14 * 30) ** 0.5)]
)
def test_reference_outputs(algorithm, error):
    for name, values in {"x": [1, 2, 3], "zero": [0, 0, 0], "far": [1, 2, 5]}.items():
        np.float32(values).tofile(name)
    inputs = "--loadInputs=left:x,right:zero"
    line = (
        f"--onnx=TWO {QUICKLY} --refPair=0 {inputs} --loadRefOutputs=y:x --refPair=1 {inputs} --loadRefOutputs=y:far"
        f" --accuracyAlgorithm={algorithm} --accuracyThreshold="
    )
    assert trtexec(line + str(error * 1.01)).count("Accuracy check passed") == 2
    assert f"output 'y' has an {algorithm} error of" in trtexec(line + str(error * 0.99), passes=False)


def test_each_flag_with_no_meaning_gets_one_warning():
    manual = subprocess.run([PROGRAM], capture_output=True, text=True, check=True).stdout
    section = manual[manual.index("=== Ignored") : manual.index("=== Refused")]
    flags = " ".join(re.findall(r"^  (--.*)", section, re.MULTILINE)).split()
    assert {"--useDLACore", "--tacticSources", "--calib", "--int8"} < set(flags)
    flags += ["--workspace", "--useCudaGraph", "--noDataTransfers", "--device"]
    log = trtexec(f"--onnx=LSTM {QUICKLY} " + " ".join(f"{flag}=0" for flag in flags))
    assert [flag for flag in flags if len(re.findall(rf"\[W\] {flag}(=0)? is ignored", log)) != 1] == []


@pytest.mark.parametrize(
    "line, words",
    [
        ("--verbose", "Model missing or format not recognized"),
        ("--onnx=LSTM --fp17", "Unknown option: --fp17"),
        ("--onnx=LSTM stray", "Unknown option: stray"),
        ("--onnx LSTM", "--onnx needs a value"),
        ("--onnx=LSTM --onnx=LSTM", "--onnx is given twice"),
        ("--uff=model.uff", "UFF is not supported"),
        ("--onnx=absent.onnx", "absent.onnx"),
        ("--onnx=LSTM --iterations=many", "--iterations=many: 'many' is not a whole number"),
        ("--onnx=LSTM --infStreams=0", "--infStreams=0: it must be at least 1"),
        ("--onnx=LSTM --duration=nan", "--duration=nan"),
        ("--onnx=LSTM --percentile=101", "--percentile=101"),
        ("--onnx=LSTM --memPoolSize=workspace:5X", "--memPoolSize=workspace:5X"),
        ("--onnx=LSTM --device=3", "--device=3"),
        ("--onnx=LSTM --shapes=x:1x60x8", "no input 'x'; its inputs are 'args_0'"),
        ("--onnx=LSTM --shapes=1x60x8", "'1x60x8' is not of the form name:value"),
        ("--onnx=LSTM --shapes=:1x60xeight", "'eight' is not a size"),
        ("--onnx=LSTM --shapes=:1x61x8", "'args_0' cannot have the shape 1x61x8: the model declares -1x60x8"),
        ("--onnx=LSTM --optShapes=:-1x60x8", "--optShapes=:-1x60x8"),
        ("--onnx=LSTM --minShapes=:4x60x8 --optShapes=:2x60x8", "4x60x8, 2x60x8 and 2x60x8"),
        ("--onnx=LSTM --profile=1 --optShapes=:2x60x8", "--profile=1 is given, but not --profile=0"),
        ("--onnx=LSTM --useProfile=1", "--useProfile=1"),
        ("--onnx=LSTM --inputIOFormats=fp64:chw", "'fp64:chw' is not a type and a layout"),
        ("--onnx=TWO --shapes=:1x3", "the model's inputs are 'left', 'right'"),
        ("--onnx=TWO --shapes=left:2x3,right:3x3", "(Sub)"),
        ("--onnx=PERMUTE --shapes=x:2000000000x2000000000x2000000000", "2000000000"),
        ("--onnx=LSTM --loadInputs=args_0:absent.raw", "absent.raw"),
        ("--onnx=LSTM --loadInputs=args_0:plan", "'plan' has 104 bytes, but float32 of shape 1x60x8 takes 1920"),
        ("--onnx=LSTM --loadInputs=x:plan", "--loadInputs=x:plan: the model has no input 'x'"),
        ("--onnx=LSTM --saveEngine=absent/e", "absent/e"),
        ("--loadEngine=plan", "made by NVIDIA TensorRT"),
        ("--loadEngine=LSTM", "not a Ranvier engine"),
    ],
)
def test_a_fault_is_named(line, words):
    Path("plan").write_bytes(b"ftrt" + bytes(100))
    assert words in "".join(re.findall(r"\[E\] .*", trtexec(line, passes=False)))
