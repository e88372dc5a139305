"""from_torch, torch2trt and the backend of torch.compile. TensorFlow must not be in the same process."""

import copy
import io
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
import tomllib
import torch
import torchvision
from torch import nn

import ranvier
from ranvier.torch2trt import TRTModule, torch2trt


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def assert_same(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)


def run(engine, **inputs):
    outputs = engine.run({name: tensor.numpy() for name, tensor in inputs.items()})
    return {name: torch.from_numpy(array) for name, array in outputs.items()}


def small_network():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Dropout(), nn.Linear(4, 2))


class Flagging(nn.Module):
    def forward(self, x):
        rows = x.view(x.size(0), -1)
        return {"infinite": torch.isinf(rows), "total": torch.where(torch.isinf(rows), 0, rows).sum(1)}


def test_isinf_and_view():
    engine = ranvier.from_torch(Flagging(), torch.randn(1, 3, 4), dynamic_shapes={"x": {0: "batch", 2: "width"}})
    engine = ranvier.load(engine.serialize())
    for shape in [(2, 3, 4), (5, 3, 1)]:
        x = torch.randn(shape) / torch.randint(2, shape)
        assert_same(run(engine, x=x), Flagging()(x))


def test_resnet18():
    model = torchvision.models.resnet18().eval()
    sizes = ({0: torch.export.Dim("batch"), 2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.AUTO},)
    engine = ranvier.from_torch(model, (torch.randn(2, 3, 96, 96),), dynamic_shapes=sizes)
    for x in [torch.randn(1, 3, 224, 224), torch.randn(3, 3, 70, 101)]:
        assert_same(run(engine, x=x), {"output_0": model(x)})


def test_retinanet():
    options = {"weights_backbone": None, "num_classes": 3, "min_size": 96, "max_size": 160, "detections_per_img": 20}
    model = torchvision.models.detection.retinanet_resnet50_fpn(**options, score_thresh=0.5).eval()
    # Untrained, it scores boxes all alike or saturates, and then rounding orders them. These scales spread them out.
    features = list(model.backbone(torch.randn(1, 3, 96, 128)).values())
    outputs = model.head(features)
    scores, boxes = model.head.classification_head.cls_logits, model.head.regression_head.bbox_reg
    scores.weight.div_(outputs["cls_logits"].std())
    scores.bias.fill_(-1)
    boxes.weight.div_(outputs["bbox_regression"].std() * 5)
    with pytest.warns(UserWarning, match="was traced"):
        engine = ranvier.from_torch(model, ([torch.rand(3, 96, 128)],), dynamic_shapes={"images": [{1: "h", 2: "w"}]})
    for image in [torch.rand(3, 96, 128), torch.rand(3, 150, 110)]:
        (wanted,) = model([image])
        assert len(wanted["boxes"]) > 0
        torch.testing.assert_close(run(engine, images=image), wanted, rtol=1e-4, atol=1e-2)


def test_a_module_in_training_is_exported_for_inference_and_left_as_it_was():
    model, x = small_network(), torch.randn(2, 3, 8, 8)
    before = copy.deepcopy(model.state_dict())
    engine = ranvier.from_torch(model, x, threads=1)
    assert all(part.training for part in model.modules())
    assert_same(model.state_dict(), before)
    assert engine.inputs[0].shape == (2, 3, 8, 8)
    assert_same(run(engine, input=x)["output_0"], model.eval()(x))


def test_functions_keywords_and_exported_programs():
    x, y = torch.randn(3), torch.randn(3)
    engine = ranvier.from_torch(lambda a, b, times: (a.relu_() * times, b), {"b": y, "a": x, "times": 3})
    assert x.min() < 0
    assert_same(run(engine, a=x, b=y), {"output_0": x.relu() * 3, "output_1": y})
    engine = ranvier.from_torch(lambda a: (a, a), x)
    assert_same(run(engine, a=y), {"output_0": y, "output_1": y})
    engine = ranvier.from_torch(torch.export.export(nn.Tanh(), (x,)), None)
    assert_same(*run(engine, input=y).values(), y.tanh())


class Deciding(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return x * 2
        return x - 1


def test_a_decision_on_data_is_kept_or_refused_and_never_frozen():
    x = torch.ones(3)
    engine = ranvier.from_torch(Deciding(), x)
    assert [run(engine, x=each)["output_0"].tolist() for each in (x, -x)] == [[2, 2, 2], [-2, -2, -2]]
    with pytest.raises(ranvier.Error, match="(?s)torch.export.*looks at the data"):
        ranvier.from_torch(lambda x: x * 2 if x.sum() > 0 else x, x)


class Stepping(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(4, 4)

    def forward(self, x):
        state = torch.zeros(4)
        for step in range(x.size(0)):
            state = torch.tanh(self.mix(state) + x[step])
        return state


def test_a_loop_over_a_size_that_varies_is_kept_or_refused_and_never_frozen():
    model, sizes = Stepping(), {"x": {0: "steps"}}
    engine = ranvier.from_torch(model, torch.randn(3, 4), dynamic_shapes=sizes)
    for x in [torch.randn(2, 4), torch.randn(9, 4)]:
        assert_same(run(engine, x=x), {"output_0": model(x)})
    with pytest.raises(ranvier.Error, match="counts or tests a size that is to vary"):
        ranvier.from_torch(lambda x: sum(x[i] for i in range(x.size(0))), torch.randn(3, 4), dynamic_shapes=sizes)


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (lambda size: size % 2 == 0, r"Eq\(Mod\(x.shape\[0\], 2\), 0\)"),
        (lambda size: size % 9 == 0, r"Ne\(Mod\(x.shape\[0\], 9\), 0\)"),
        (lambda size: 36 % (size - 2) == 0, r"Eq\(PythonMod\(36, x.shape\[0\] - 2\), 0\)"),
        (lambda size: size > 7, r"x.shape\[0\] <= 7"),
    ],
)
def test_sizes_that_the_export_does_not_hold_for_are_refused(test, words):
    def function(x):
        return x * 2 if test(x.size(0)) else x - 1

    engine = ranvier.from_torch(function, torch.ones(4), dynamic_shapes={"x": {0: "n"}})
    assert_same(run(engine, x=torch.ones(6)), {"output_0": function(torch.ones(6))})
    assert "read_sizes" not in [step.kernel for step in engine.steps]
    with pytest.raises(ranvier.Error, match="holds only where " + words):
        run(engine, x=torch.ones(9))


@pytest.mark.parametrize(
    "pool", [nn.AdaptiveAvgPool2d((3, 4)), nn.AdaptiveMaxPool2d((None, 5)), nn.AdaptiveAvgPool1d(2)]
)
def test_adaptive_pooling_takes_any_size(pool):
    engine = ranvier.from_torch(pool, torch.randn(2, 9, 12), dynamic_shapes=({1: "height", 2: "width"},))
    for x in [torch.randn(2, 6, 8), torch.randn(2, 13, 7), torch.randn(2, 1, 2)]:
        assert_same(run(engine, input=x), {"output_0": pool(x)})


def test_bad_arguments():
    x = torch.ones(2, 3)
    for arguments, options, words in [
        ((nn.ReLU(), 7), {}, "example_inputs has type int"),
        (("model.pt", x), {}, "module has type str"),
        ((nn.Linear(5, 1), x), {}, "itself fails on example_inputs"),
        ((Flagging(), x), {"dynamic_shapes": {"y": {0: "n"}}}, r"has 'y', which is not among \['x'\]"),
        ((Flagging(), x), {"dynamic_shapes": {"x": {2: "n"}}}, "has the axis 2"),
    ]:
        with pytest.raises(ranvier.Error, match=words):
            ranvier.from_torch(*arguments, **options)


# ---- torch2trt


def test_torch2trt_round_trips_through_a_state_dict():
    model = small_network().eval()
    converted = torch2trt(
        model, [torch.randn(1, 3, 8, 8)], fp16_mode=True, max_batch_size=4, max_workspace_size=1 << 25
    )
    file = io.BytesIO()
    torch.save(nn.Sequential(converted).state_dict(), file)
    restored = nn.Sequential(TRTModule())
    restored.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    for x in [torch.randn(3, 3, 8, 8), torch.randn(1, 3, 8, 8).transpose(2, 3)]:
        for module in (converted, restored, copy.deepcopy(converted)):
            assert_same(module(x), model(x))
    with pytest.raises(ranvier.Error, match="is torch.float64, but the engine expects torch.float32"):
        converted(torch.randn(1, 3, 8, 8).double())
    with pytest.raises(ranvier.Error, match="input_0"):
        converted(torch.randn(1, 3, 9, 8))
    with pytest.raises(ranvier.Error, match="does not come from Ranvier"):
        TRTModule().load_state_dict({"engine": bytearray(b"ftrt")})


class Nested(nn.Module):
    def forward(self, pair, scale):
        return [pair[0] * scale, {"positive": pair[1][pair[1] > 0], "nothing": None}]


def test_torch2trt_keeps_nesting_and_takes_ranges_of_shapes():
    shapes = {"min_shapes": [[(1,), (1,)], ()], "max_shapes": [[(9,), (9,)], ()]}
    converted = torch2trt(Nested(), [(torch.randn(4), torch.randn(5)), torch.tensor(2.0)], output_names="ab", **shapes)
    assert converted.output_names == ["a", "b"]
    inputs = (torch.randn(2), torch.randn(20)), torch.tensor(3.0)
    first = converted(*inputs)
    converted((torch.zeros(2), torch.zeros(20)), torch.tensor(0.0))
    assert_same(first, Nested()(*inputs))


# ---- torch.compile


@pytest.fixture(scope="module")
def backend():
    """The package is not installed here, so its entry point is read from where it is declared."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["torch_dynamo_backends"]["ranvier"]
    if "ranvier" not in torch.compiler.list_backends():
        torch._dynamo.register_backend(EntryPoint("ranvier", target, "torch_dynamo_backends").load(), "ranvier")
    return "ranvier"


@pytest.fixture
def runs(monkeypatch):
    """The context, inputs and outputs of each run of an engine."""
    calls, make = [], ranvier._core.address_context

    class Spy:
        def __init__(self, engine):
            self.context = make(engine)

        def run(self, inputs, outputs, stream):
            calls.append((self, inputs, outputs))
            self.context.run(inputs, outputs, stream)

    monkeypatch.setattr(ranvier._core, "address_context", Spy)
    return calls


def test_compile_copies_no_tensor_and_builds_once_for_all_sizes(backend, runs):
    model = small_network().eval()
    compiled = torch.compile(model, backend=backend, dynamic=True, options={"threads": 1})
    for x in [torch.randn(2, 3, 8, 9), torch.randn(5, 3, 11, 7)]:
        y = compiled(x)
        assert_same(y, model(x))
        _, inputs, outputs = runs[-1]
        assert [each[0] for each in inputs + outputs] == [x.data_ptr(), y.data_ptr()]
    assert runs[0][0] is runs[1][0]


def test_compile_follows_the_weights(backend):
    first, second, x = nn.Linear(3, 2), nn.Linear(3, 2), torch.randn(4, 3)
    apply = torch.compile(lambda layer: layer(x).relu(), backend=backend)
    for layer in (first, second, first):
        assert_same(apply(layer), layer(x).relu())
        layer.bias.add_(1)


def test_compile_across_graph_breaks_and_writes_in_place(backend, runs):
    def function(x, total):
        rows = x.view(x.size(0), -1).sin()
        half = x.size(0) // 2
        torch._dynamo.graph_break()
        total.add_(rows[:half].sum())
        return rows.relu_(), half

    compiled, total, wanted = torch.compile(function, backend=backend), torch.zeros(()), torch.zeros(())
    for batch in (4, 6, 9):
        x = torch.randn(batch, 2, 3)
        assert_same(compiled(x, total), function(x, wanted))
        assert_same(total, wanted)
    assert len(runs) == 6
