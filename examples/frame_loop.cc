// Runs a detector on a stream of frames, in the caller's own buffers:
//
//     ffmpeg -i video.mp4 -s 640x480 -pix_fmt rgb24 -f rawvideo - | frame_loop detector.onnx 640 480
//
// The model is one of TensorFlow's kind, such as tests/cases/exporters/tf2_detector_resize_to_range/model.onnx.
#include <ranvier/ranvier.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

// Data decides the number of detections, so each buffer has room for the most that the engine can give.
std::vector<std::vector<float>> output_buffers(const std::vector<ranvier::ShapeBounds>& shapes) {
  std::vector<std::vector<float>> buffers;
  for (const ranvier::ShapeBounds& shape : shapes) {
    if (!shape) throw ranvier::Error("each output must be a tensor of known rank");
    std::size_t count = 1;
    for (const ranvier::SizeBounds& size : *shape) count *= size.max;
    buffers.emplace_back(count);
  }
  return buffers;
}

void detect(const char* model, std::int64_t width, std::int64_t height) {
  const ranvier::Engine engine = ranvier::build(model);
  const std::string& input = engine.inputs().at(0).name();
  const std::vector<std::int64_t> shape = {1, height, width, 3};

  ranvier::Context context = engine.context();
  std::vector<std::vector<float>> buffers = output_buffers(engine.output_shapes({{input, shape}}));
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    context.set_output(engine.outputs()[i].name(), buffers[i].data(), buffers[i].size() * sizeof(float));
  }
  context.prepare({{input, shape}});

  std::vector<std::uint8_t> pixels(height * width * 3);
  for (int frame = 0; std::fread(pixels.data(), pixels.size(), 1, stdin) == 1; ++frame) {
    // These are views of the buffers, with this frame's shapes.
    const ranvier::Outputs outputs = context.run({{input, {pixels.data(), shape}}});
    const ranvier::Span<float> scores = outputs["detection_scores"].elements<float>();
    const ranvier::Span<float> boxes = outputs["detection_boxes"].elements<float>();
    for (std::size_t i = 0; i < scores.size(); ++i) {
      const float* box = &boxes[4 * i];
      std::printf("frame %d score %.5f box %.5f %.5f %.5f %.5f\n", frame, scores[i], box[0], box[1], box[2], box[3]);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fprintf(stderr, "usage: %s MODEL.onnx WIDTH HEIGHT < FRAMES\n", argv[0]);
    return 2;
  }
  try {
    detect(argv[1], std::atoi(argv[2]), std::atoi(argv[3]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
