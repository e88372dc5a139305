#pragma once

#include "engine/core.h"
#include "tools/model/document.h"

namespace ranvier::runtime {
class Program;
}

namespace ranvier::tools {

struct Findings {
  std::string model;
  std::vector<Remark> faults;
  std::vector<Remark> notes;  // of what works, but will be slow or will run on the host
};

// Builds the model as `settings` say. With a `target`, as tensorrt::release_for takes it, the faults include what that
// would refuse, and the notes are left out. It throws only where the file cannot be opened or an option is wrong.
Findings check(const ModelSource& source, const detail::Settings& settings, const std::string& target);

// Null where there are faults, which go to `findings` with any notes.
std::shared_ptr<const detail::Core> build_checked(const Document& document, const detail::Settings& settings,
                                                  Findings& findings);

struct PlannedStep {
  std::string kernel;
  std::vector<const ir::Origin*> origins;
  bool computes = false;  // unlike a step that only keeps books
  bool is_small = false;  // its results are known to have few elements
};

// With those of loops and branches.
std::vector<PlannedStep> steps_in(const runtime::Program& program);

// Gives the document's inputs the shapes that `settings` fix.
void fix_shapes(Document& document, const detail::Settings& settings);

}  // namespace ranvier::tools
