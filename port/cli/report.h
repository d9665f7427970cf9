#pragma once

#include "cli/output.h"

namespace weft::port {

// As a compiler does, on standard error.
void print_diagnostics(const Project& project);

// What was migrated and what was not, on standard output. `layout` is null if nothing was written.
void print_text_report(const Project& project, const Layout* layout);
void print_json_report(const Project& project, const Layout* layout);

}  // namespace weft::port
