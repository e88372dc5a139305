// ranvier-trtexec: the command line of TensorRT's trtexec, over the public API. See docs/migrating.md.
#pragma once

#include <string>
#include <vector>

namespace ranvier::trtexec {

// `words` starts with the program's name. Gives the exit status.
int main(const std::vector<std::string>& words);

}  // namespace ranvier::trtexec
