// What is wrong with a model. Reading and lowering go on past a fault, so that its author sees everything at once.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/graph.h"

namespace ranvier::onnx {

struct Fault {
  std::string cause;
  std::string remedy;   // may be empty
  ir::OriginPtr node;   // its parents are the enclosing loops, branches and calls; null unless the fault is a node's
  std::string subject;  // otherwise what it concerns, such as "input 'x'"; empty for the whole model
};

// "node 'gate' (Foo) in node 'cell' (Loop): CAUSE; REMEDY"
std::string to_string(const Fault& fault);

// What reading or importing a faulty model throws. Its message shows the first few faults.
class ModelError : public Error {
 public:
  ModelError(const std::string& label, std::vector<Fault> faults);

  const std::vector<Fault>& faults() const { return *faults_; }

 private:
  std::shared_ptr<const std::vector<Fault>> faults_;
};

// Throws an Error whose two parts stay apart in a Fault.
[[noreturn]] void fail_with_remedy(const std::string& cause, const std::string& remedy);

// Throws for something that cannot be lowered because of a fault that has been collected already.
[[noreturn]] void pass_over();

class Faults {
 public:
  bool empty() const { return faults_.empty(); }

  void add(Fault fault);
  // These take what `error` says. One that came from `raise` names its own places.
  void add(const ir::OriginPtr& node, const Error& error);
  void add(const std::string& subject, const Error& error);

  // Throws unless all is well: a ShapeError where all the faults are, so that a branch can still put off failing.
  void raise() const;
  // Throws a ModelError unless empty.
  void report(const std::string& label) const;

 private:
  void add(Fault place, const Error& error);

  std::vector<Fault> faults_;
  bool only_shapes_ = true;
  bool passed_over_ = false;
};

}  // namespace ranvier::onnx
