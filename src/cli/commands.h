#pragma once

#include "cli/arguments.h"

namespace ranvier::cli {

void build_command(const Arguments& arguments);
void run_command(const Arguments& arguments);
void bench_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);

}  // namespace ranvier::cli
