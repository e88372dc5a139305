#include "cli/cli.h"

#include <new>

#include "cli/arguments.h"
#include "cli/terminal.h"
#include "ranvier/load_plugin.h"

namespace ranvier::cli {

int main(const std::vector<std::string>& arguments) {
  try {
    const Arguments parsed = parse_arguments(arguments);
    for (const std::string& library : parsed.libraries) load_plugin(library);
    if (parsed.command) parsed.command(parsed);
    return 0;
  } catch (const UsageError& error) {
    complain("error", error.what());
    return 2;
  } catch (const ReportedFailure&) {
    return 1;
  } catch (const std::bad_alloc&) {
    complain("error", "out of memory");
  } catch (const std::exception& error) {
    complain("error", error.what());
  }
  return 1;
}

}  // namespace ranvier::cli
