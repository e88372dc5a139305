"""EfficientNMS_TRT, against the plugin's algorithm written out plainly."""

import numpy as np
import pytest

import ranvier
from onnx_support import one_node


def corners(box, anchor, centered):
    def in_order(box):
        return np.concatenate([np.minimum(box[:2], box[2:]), np.maximum(box[:2], box[2:])])

    if not centered:
        return box if anchor is None else in_order(box) + in_order(anchor)
    if anchor is not None:
        box = np.concatenate([box[:2] * anchor[2:] + anchor[:2], np.exp(box[2:]) * anchor[2:]])
    return np.concatenate([box[:2] - box[2:] / 2, box[:2] + box[2:] / 2])


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def plainly(boxes, scores, anchors=None, *, max_output_boxes, score_threshold, iou_threshold, **options):
    batch, count, classes = scores.shape
    boxes = np.broadcast_to(boxes.reshape(batch, count, -1, 4), (batch, count, classes, 4))
    if options.get("score_activation"):
        scores = 1 / (1 + np.exp(-scores))
    rows = (batch, max_output_boxes)
    results = [np.zeros((batch, 1), np.int32), np.zeros((*rows, 4), boxes.dtype), np.zeros(rows, boxes.dtype)]
    results.append(np.zeros(rows, np.int32))
    for image in range(batch):
        kept = []
        for place in np.argsort(-scores[image].ravel(), kind="stable"):
            index, label = divmod(place, classes)
            score = scores[image, index, label]
            if score < score_threshold or label == options.get("background_class") or len(kept) == max_output_boxes:
                continue
            anchor = None if anchors is None else anchors[image % len(anchors), index]
            box = corners(boxes[image, index, label], anchor, options.get("box_coding"))
            rivals = [other for other, _, its in kept if options.get("class_agnostic") or its == label]
            if all(overlap(box, other) < iou_threshold for other in rivals):
                kept.append((box, score, label))
        results[0][image] = len(kept)
        for row, detection in enumerate(kept):
            results[1][image, row], results[2][image, row], results[3][image, row] = detection
    return results


def by_ranvier(inputs, declared="sizes", domain="", **attributes):
    model, feeds = one_node(
        "EfficientNMS_TRT", 13, inputs, fed=2, declared=declared, outputs=4, plugin_version="1", **attributes
    )
    model.graph.node[0].domain = domain
    return list(ranvier.build(model).run(feeds).values())


@pytest.mark.parametrize("seed", range(32))
def test_random_cases(seed):
    random = np.random.default_rng(seed)
    per_class, decodes, *flags = random.integers(2, size=5)
    options = dict(zip(["box_coding", "score_activation", "class_agnostic"], map(int, flags)))
    options |= {
        "background_class": int(random.integers(-1, 2)),
        "max_output_boxes": int(random.choice([1, 10, 200])),
        "score_threshold": float(random.choice([-1, 0.3, 0.9])),
        "iou_threshold": float(random.choice([0.1, 0.5])),
    }
    batch, count, classes = random.integers(1, 4), random.integers(1, 40), random.integers(1, 4)

    def make_boxes(*shape):
        start, size = random.random((2, *shape, 2), np.float32)
        return np.concatenate([start, size + 0.1 + (0 if options["box_coding"] else start)], -1)

    inputs = [make_boxes(batch, count, *[classes] * per_class), random.standard_normal((batch, count, classes), "f")]
    inputs += [make_boxes(random.choice([1, batch]), count)] * decodes
    found = by_ranvier(inputs, ["sizes", "rank"][seed % 2], **options)
    for a, b in zip(found, plainly(*inputs, **options), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6, strict=True)


def test_thresholds_count_as_reached_in_a_model_as_yolo_exports_it():
    boxes = np.float16([[[1, 1, 2, 2], [1, 0.5, 2, 1], [9, 9, 2, 2]]])
    scores = np.float16([[[0.75], [0.5], [0.25]]])
    settings = {"box_coding": [1], "background_class": [-1], "iou_threshold": 0.5, "score_threshold": 0.25}
    count, found, best, _ = by_ranvier([boxes, scores], domain="TRT", max_output_boxes=3, **settings)
    assert count.tolist() == [[2]] and best.tolist() == [[0.75, 0.25, 0]] and found.dtype == np.float16
    assert found.tolist() == [[[0, 0, 2, 2], [8, 8, 10, 10], [0, 0, 0, 0]]]


def test_boxes_and_scores_must_agree():
    with pytest.raises(ranvier.Error, match="boxes for 2 classes, but scores for 3"):
        by_ranvier([np.zeros((1, 5, 2, 4), np.float32), np.zeros((1, 5, 3), np.float32)])
