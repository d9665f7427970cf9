#pragma once

#include "cuda/divergence.h"
#include "cuda/expansions.h"
#include "cuda/unit.h"

// The rules that need a parse, in the order in which they run: those that rewrite whole statements
// take in the smaller edits of those before them.
namespace weft::port {

// Diagnoses what the runtime or the target lacks, and fills `unit.device_functions`.
void check_names(Unit& unit);
bool is_of_known_library(std::string_view name);
void check_header(Unit& unit, clang::SourceLocation at, std::string_view name);
void check_name(Unit& unit, clang::SourceLocation at, std::string_view name);

// Kernels, and variables in the device's memories. HIP keeps these as they are.
void rewrite_declarations(Unit& unit);

// In a native build, the one width that a kernel can run at, as an expression. Empty if it has
// none.
std::string only_warp_size(Unit& unit, const clang::FunctionDecl* kernel);

void rewrite_assembly(Unit& unit, Expansions& expansions);
bool assumes_32_lanes(const clang::GCCAsmStmt* statement);

// Locks and spin-waits, where CUDA lets the lanes of a warp advance separately.
void check_progress(Unit& unit, const Divergence& divergence);
void check_shuffles(Unit& unit, const Divergence& divergence);

// Brings every thread of a block to the same barriers.
void rewrite_barriers(Unit& unit, const Divergence& divergence);

void check_lane_counts(Unit& unit);

}  // namespace weft::port
