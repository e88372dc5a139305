"""Resizing, colours and boxes against TensorFlow, with every size of every input left open."""

import numpy as np
import pytest
import tensorflow as tf

from tensorflow_support import check, integers, normal

IMAGE = normal(2, 7, 9, 4)
COLOURS = np.abs(normal(2, 5, 6, 3)).clip(0, 1).round(1)
BOXES = np.float32([[0, 0, 1, 1], [0.1, 0.2, 0.8, 0.7], [-0.1, 0.3, 0.5, 1.2], [0.9, 0.8, 0.2, 0.1]])

CASES = {
    "patches": (
        lambda x: tf.image.extract_patches(
            tf.ensure_shape(x, [None, 7, 9, 4]), [1, 2, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME"
        ),
        IMAGE,
    ),
    "colours": (
        lambda x: (
            tf.image.rgb_to_hsv(x),
            tf.image.hsv_to_rgb(x),
            tf.image.adjust_saturation(x, 1.6),
            tf.image.adjust_hue(x, 0.3),
            tf.image.adjust_contrast(x, 0.4),
        ),
        COLOURS,
    ),
    "translation": (
        lambda x: tf.raw_ops.ScaleAndTranslate(images=x, size=[9, 6], scale=[0.7, 1.3], translation=[2.2, -1.4]),
        IMAGE,
    ),
    "area_between_corners": (lambda x: tf.raw_ops.ResizeArea(images=x, size=[3, 11], align_corners=True), IMAGE),
}


@pytest.mark.parametrize("name", CASES)
def test_operation(name):
    function, *inputs = CASES[name]
    check(function, inputs)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crop_and_resize(method):
    def crop(x, boxes, images, size):
        return tf.image.crop_and_resize(x, boxes, images, size, method, extrapolation_value=2)

    pixels, images = integers(256, 2, 7, 9, 4).astype(np.uint8), np.int32([1, 0, 1, 0])
    runs = [(4, [3, 4]), (4, [1, 1]), (4, [13, 5]), (0, [2, 2])]
    check(crop, *([pixels, BOXES[:count], images[:count], np.int32(size)] for count, size in runs))


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("method", ["area", "bilinear", "bicubic", "gaussian", "lanczos3", "lanczos5", "mitchellcubic"])
def test_resize_by_a_filter(method, antialias):
    check(
        lambda x, size: tf.image.resize(x, size, method, antialias=antialias),
        *([normal(2, *old, 3), np.int32(new)] for old, new in [((17, 9), (5, 20)), ((8, 1), (4, 3))]),
    )


@pytest.mark.parametrize("convention", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)
@pytest.mark.parametrize("resize", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"])
def test_resize(resize, convention):
    pairs = [((7, 9), (14, 4)), ((6, 3), (9, 5)), ((14, 26), (46, 22)), ((1, 5), (3, 1)), ((4, 4), (4, 4))]
    check(
        lambda x, size: getattr(tf.raw_ops, resize)(images=x, size=size, **convention),
        *([normal(2, *old, 3), np.int32(new)] for old, new in pairs),
    )


def detections(batch, anchors, classes, box_classes, seed=0):
    random = np.random.default_rng(seed)
    corners = random.uniform(-0.1, 0.8, (batch, anchors, box_classes, 2))
    boxes = np.concatenate([corners, corners + random.uniform(0.2, 0.5, corners.shape)], -1)
    return [boxes.astype(np.float32), random.uniform(-0.2, 1, (batch, anchors, classes)).astype(np.float32)]


@pytest.mark.parametrize("box_classes", [1, 3])
@pytest.mark.parametrize(
    "options",
    [{"score_threshold": 0.6}, {"pad_per_class": True, "clip_boxes": False}, {"score_threshold": 2.0}],
    ids=str,
)
def test_combined_suppression(box_classes, options):
    check(
        lambda boxes, scores: tf.image.combined_non_max_suppression(boxes, scores, 4, 14, 0.4, **options),
        *(detections(batch, anchors, 3, box_classes) for batch, anchors in [(2, 30), (1, 2)]),
        shapes=[[None, None, box_classes, 4], [None] * 3],
    )


def test_suppression():
    def suppress(boxes, scores):
        given = {"boxes": boxes[0, :, 0], "scores": scores[0, :, 0], "max_output_size": 9, "iou_threshold": 0.3}
        return (
            tf.raw_ops.NonMaxSuppressionV2(**given),
            tf.raw_ops.NonMaxSuppressionV3(**given, score_threshold=0.5),
            *tf.raw_ops.NonMaxSuppressionV4(**given, score_threshold=0.5, pad_to_max_output_size=True),
            *tf.raw_ops.NonMaxSuppressionV5(**given, score_threshold=0.1, soft_nms_sigma=0.0),
            *tf.raw_ops.NonMaxSuppressionV5(**given, score_threshold=0.1, soft_nms_sigma=0.25),
            *tf.raw_ops.NonMaxSuppressionV5(
                **given, score_threshold=0.8, soft_nms_sigma=0.5, pad_to_max_output_size=True
            ),
            tf.image.non_max_suppression_overlaps(scores[0] * boxes[:, :, 0, 0], scores[0, :, 0], 9, 0.2, 0.0),
        )

    check(suppress, detections(1, 40, 1, 1), detections(1, 0, 1, 1))
