#pragma once

#include "cli/arguments.h"

namespace ranvier::cli {

void build_command(const Arguments& arguments);
void run_command(const Arguments& arguments);
void bench_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);

void check_command(const Arguments& arguments);
void simplify_command(const Arguments& arguments);
void edit_command(const Arguments& arguments);
void compare_command(const Arguments& arguments);
void plugin_command(const Arguments& arguments);
// For `inspect --html`.
void view_command(const Arguments& arguments);

// Each is NAME=1x60x8, or has commas between its sizes. A scalar has no sizes.
std::map<std::string, Ints> parse_shapes(const std::vector<std::string>& flags);
detail::Settings settings_of(const Arguments& arguments, bool fix_shapes = true);

}  // namespace ranvier::cli
