#pragma once

#include <string>
#include <vector>

namespace ranvier::cli {

// The `ranvier` command, given what follows its name. The status is 0, 1 for a failure, or 2 for a wrong command line.
int main(const std::vector<std::string>& arguments);

}  // namespace ranvier::cli
