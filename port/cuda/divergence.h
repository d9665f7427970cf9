#pragma once

#include "cuda/unit.h"

namespace weft::port {

inline constexpr const char* kUniformMark = "weft-port: uniform";

// Among which threads of a block a value, or a way through the code, may differ.
enum class Spread { Uniform, Unknown, PerWarp, PerLane };

// Keyed by location, so that what holds in any instantiation of a template holds in the template.
struct Divergence {
  using Ends = llvm::DenseSet<clang::SourceLocation>;

  // How the threads part at an if, switch or loop, or how far they have when they reach a return.
  Spread at(const clang::Stmt* statement) const { return spreads.lookup(statement->getBeginLoc()); }

  // A statement that does nothing but wait for the block.
  bool is_barrier(const clang::Stmt* statement) const;
  // Also through calls.
  bool holds_barrier(const clang::Stmt* statement, const Ends& ignored = Ends()) const;

  llvm::DenseMap<clang::SourceLocation, Spread> spreads;
  // By where they end. True for plain barriers, false for calls that do more.
  llvm::DenseMap<clang::SourceLocation, bool> barriers;
  // Operands of `?:`, `&&` and `||` that wait, and that not all threads evaluate.
  llvm::DenseMap<clang::SourceLocation, Spread> optional_waits;
  // What calls that wait lead to, as it is written. Null where that differs between instantiations.
  llvm::DenseMap<clang::SourceLocation, const clang::FunctionDecl*> callees;
};

// Follows threadIdx and its kin from each kernel, through variables, fields and calls.
Divergence find_divergence(Unit& unit);

// A shuffle, vote, match or reduction that takes a mask of lanes.
bool is_warp_collective(std::string_view name);

}  // namespace weft::port
