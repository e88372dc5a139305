// Runs the model that demo.py writes on a stream of windows, in the caller's own buffers.
// After `prepare`, nothing is compiled and nothing is allocated.
#include <ranvier/ranvier.h>

#include <cmath>
#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s MODEL.onnx\n", argv[0]);
    return 2;
  }
  try {
    const ranvier::Engine engine = ranvier::build(argv[1], ranvier::Options().threads(1));
    const std::vector<std::int64_t> shape = {1, 60, 8};
    std::vector<float> window(60 * 8);
    std::vector<float> state(64);

    ranvier::Context context = engine.context();
    context.set_output("y", state.data(), state.size() * sizeof(float));
    std::printf("the context holds %zu bytes\n", context.prepare({{"x", shape}}, /*strict=*/true));

    for (int frame = 0; frame < 3; ++frame) {
      for (std::size_t i = 0; i < window.size(); ++i) window[i] = std::sin(0.1F * static_cast<float>(frame + i));
      context.run({{"x", {window.data(), shape}}});
      std::printf("frame %d: y[0] = %.4f\n", frame, state[0]);
    }
  } catch (const ranvier::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
