"""`inspect --html`, in a real browser."""

import pytest

import ranvier
from browser import CHROMIUM, Browser
from test_onnx_cases import CASES
from test_tools_check import faulty
from tools_support import EXPORTERS, HOSTILE, command, model_of, saved

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium")
LSTM = EXPORTERS / "keras_lstm2_loop_opset11" / "model.onnx"
BOXES_OVERLAP = """[...document.querySelectorAll(".box:not(.open) > rect")].map((each) => each.getBoundingClientRect())
    .some((a, i, all) => all.slice(0, i).some((b) => a.left < b.right && b.left < a.right &&
                                                     a.top < b.bottom && b.top < a.bottom))"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def show(model, **options):
        ranvier.view(model, tmp_path / "page.html", **options)
        browser.open(tmp_path / "page.html")

    yield show
    assert not browser.seen("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")
    requests = {request["request"]["url"] for request in browser.seen("Network.requestWillBeSent")}
    assert requests == {(tmp_path / "page.html").as_uri()}


def find(browser, text):
    browser.click("#search")
    browser.type(text)
    browser.click("#panel button")


def test_a_loop_closes_and_opens(browser, show):
    show(LSTM)
    assert "float32[unk__2822, 60, 8]" in browser.texts(".port .detail")
    assert not browser.evaluate(BOXES_OVERLAP)
    find(browser, "Loop")
    for is_open in (False, True):
        browser.click(".holder > .title")
        assert ("Sigmoid" in browser.texts(".title")) == is_open


def test_what_was_fused_and_what_takes_time(browser, show):
    model = model_of("g (float[N, 256] x) => (float[N, 256] y) { p = MatMul (x, w)  y = Relu (p) }", w=(256, 256))
    show(model)
    assert browser.texts(".box.fused > .title") == ["MatMul", "Relu"] and not browser.texts("rect[style]")
    show(model, profile=True, shapes={"x": (64, 256)})
    assert browser.texts("rect[style]") == ["p", "y"] and "Slowest steps" in browser.texts("h3")
    find(browser, "matmul")
    assert {"Time in one run", "Fused with"} <= set(browser.texts("h3"))


def test_faults_are_marked_and_lead_to_their_nodes(browser, show):
    show(faulty())
    assert set(browser.texts(".box.fault > .title")) == {"MatMul", "Softmax", "▾ Loop", "Mystery"}
    browser.click("#panel .fault")
    assert len(browser.texts(".box.fault.selected")) == 1
    show(CASES / "invalid" / "graph_has_cycle" / "model.onnx")
    assert "cycle" in browser.texts("#panel .fault")[0]


def test_hostile_names_stay_text(browser, show):
    model = model_of("g (float[N] x) => (float[N] y) { a = Relu (x)  y = local.Plugin (a) }")
    first, second = model.graph.node
    first.name = second.op_type = model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = HOSTILE
    first.output[0] = second.input[0] = second.name = "__proto__"
    show(model.SerializeToString().replace(b"[2J", b"\xff\xfe\xfd"))
    show(model)
    find(browser, "relu")
    assert HOSTILE in browser.texts("#panel div") and len(browser.texts(".edge")) == 3
    assert browser.evaluate("[window.pwned, document.images.length]") == [None, 0]


def test_a_large_model_is_drawn_a_group_at_a_time(browser, show):
    show(EXPORTERS / "tf1_recurrent_unrolled256" / "model.onnx")
    assert "5126 nodes" in browser.texts("#summary")[0] and len(browser.texts(".box")) < 100
    find(browser, "Tanh_200")
    assert browser.texts(".selected > .title") == ["Tanh"] and len(browser.texts(".box")) < 200


def test_the_command_keeps_the_licences_and_its_input(tmp_path):
    path = saved(faulty(), tmp_path)
    command("inspect", path, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(holder in page for holder in ("Chris Pettitt", "Permission is hereby granted", "Dojo Foundation"))
    assert "would overwrite" in command("inspect", path, "--html", path, status=1).stderr
    assert "--html" in command("inspect", path, "--profile", status=2).stderr
