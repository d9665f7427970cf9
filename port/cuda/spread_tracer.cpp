#include "cuda/spread_tracer.h"

#include <llvm/Support/SaveAndRestore.h>

#include "cuda/lvalues.h"

namespace weft::port {

using namespace clang;

namespace {

constexpr int kMostRounds = 4;
constexpr size_t kDeepestCall = 64;

bool mentions(StringRef text, std::initializer_list<const char*> parts) {
  return llvm::any_of(parts, [&](const char* part) { return text.contains(part); });
}

}  // namespace

void SpreadTracer::run() {
  for (int round = 0; round < kMostRounds && std::exchange(fields_changed_, false); ++round) {
    outcomes_.clear();
    reached_.clear();
    for (const bool kernels : {true, false}) {
      for (const FunctionDecl* function : unit_.device_functions) {
        if (function->hasAttr<CUDAGlobalAttr>() != kernels || reached_.contains(function)) continue;
        if (is_instantiated(function)) continue;
        invoke(function, Spreads(function->getNumParams() + 1, Spread::Uniform));
      }
    }
  }
}

bool SpreadTracer::is_instantiated(const FunctionDecl* pattern) const {
  return pattern->isTemplated() && llvm::any_of(unit_.device_functions, [&](const auto* other) {
           return !other->isTemplated() && other->getEndLoc() == pattern->getEndLoc();
         });
}

SpreadTracer::Outcome SpreadTracer::invoke(const FunctionDecl* function, const Spreads& arguments) {
  // A lambda also depends on what it has captured, and a thread_group on what it was made from.
  const auto is_lambda = [](const CXXRecordDecl* type) { return type && type->isLambda(); };
  const bool is_reusable =
      !is_lambda(dyn_cast<CXXRecordDecl>(function->getParent())) &&
      llvm::none_of(function->parameters(), [&](const ParmVarDecl* parameter) {
        return is_lambda(parameter->getType().getNonReferenceType()->getAsCXXRecordDecl()) ||
               class_name(parameter->getType()) == "thread_group";
      });
  const auto known = outcomes_.find({function, arguments});
  if (is_reusable && known != outcomes_.end()) return known->second;
  if (calls_.size() > kDeepestCall || llvm::is_contained(calls_, function)) {
    return {Spread::Unknown, arguments};
  }
  reached_.insert(function);
  calls_.push_back(function);
  const llvm::SaveAndRestore frame(frame_, Frame{.self = {arguments[0]}});
  const llvm::SaveAndRestore depth(depth_, depth_ + 1);
  for (unsigned i = 0; i < function->getNumParams(); ++i) {
    variables_[function->getParamDecl(i)] = {arguments[i + 1], Spread::Uniform, depth_};
  }
  if (const auto* constructor = dyn_cast<CXXConstructorDecl>(function)) {
    for (const CXXCtorInitializer* initialiser : constructor->inits()) {
      const Spread value = visit(initialiser->getInit());
      frame_.self.value |= value;
      raise(initialiser->getMember(), value);
    }
  }
  visit(function->getBody());
  Outcome outcome = frame_.outcome;
  outcome.stored = {frame_.self.value};
  for (const ParmVarDecl* parameter : function->parameters()) {
    const Variable variable = variables_[parameter];
    outcome.stored.push_back(parameter->getType()->isReferenceType() ? variable.value
                                                                     : variable.pointee);
  }
  calls_.pop_back();
  return outcomes_[{function, arguments}] = outcome;
}

void SpreadTracer::raise(const FieldDecl* field, Spread value) {
  if (field && value != Spread::Uniform) fields_changed_ |= varying_fields_.insert(field).second;
}

Spread SpreadTracer::raise_fields(QualType type, Spread value) {
  if (value == Spread::Uniform || type.isNull()) return value;
  const auto* record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition() || !unit_.is_users(record->getLocation())) return value;
  for (const FieldDecl* field : record->fields())
    raise(field, raise_fields(field->getType(), value));
  for (const CXXBaseSpecifier& base : record->bases()) raise_fields(base.getType(), value);
  return value;
}

void SpreadTracer::store(const Expr* lvalue, Spread value, bool may_lower) {
  const Root root = root_of(lvalue);
  if (!root.is_known) return;
  value |= frame_.control | frame_.skipping;
  if (!root.is_through_pointer) raise(root.field, value);
  if (root.variable && (root.is_through_pointer || root.variable->getType()->isReferenceType())) {
    if (const Expr* aliased = variables_.lookup(root.variable).target) store(aliased, value);
  }
  Variable& variable = root.variable ? variables_[root.variable] : frame_.self;
  Spread& target = root.is_through_pointer && root.variable ? variable.pointee : variable.value;
  const bool is_whole = may_lower && isa<DeclRefExpr>(lvalue->IgnoreParens());
  if (is_whole && variable.depth == depth_) {
    target = value;
  } else if (value > target) {
    target = value;
    if (variable.depth < depth_) ++changes_;
  }
}

Spread SpreadTracer::as_promised(const Stmt* statement, Spread found) {
  if (found == Spread::Uniform) return found;
  const auto [file, offset] = unit_.sources.getDecomposedSpellingLoc(statement->getBeginLoc());
  const StringRef rest = unit_.sources.getBufferData(file).substr(offset);
  return rest.substr(0, rest.find_first_of("\r\n")).contains(kUniformMark) ? Spread::Uniform
                                                                           : found;
}

void SpreadTracer::note(const Stmt* statement, Spread spread) {
  if (spread != Spread::Uniform) result_.spreads[statement->getBeginLoc()] |= spread;
}

void SpreadTracer::note_barrier(const Stmt* statement, bool is_plain) {
  result_.barriers[statement->getEndLoc()] = is_plain;
  frame_.outcome.waits = true;
}

Spread SpreadTracer::visit_children(const Stmt* statement) {
  Spread all = Spread::Uniform;
  for (const Stmt* child : statement->children()) all |= visit(child);
  return all;
}

Spread SpreadTracer::visit_under(Spread condition, const Stmt* statement) {
  const llvm::SaveAndRestore control(frame_.control, frame_.control | condition);
  const llvm::SaveAndRestore depth(depth_, depth_ + 1);
  return visit(statement);
}

Spread SpreadTracer::visit_if(Spread condition, const Expr* operand) {
  const Spread value = visit_under(condition, operand);
  if (condition != Spread::Uniform && result_.holds_barrier(operand)) {
    result_.optional_waits[operand->getBeginLoc()] |= condition;
  }
  return value;
}

Spread SpreadTracer::visit(const Stmt* statement) {
  if (!statement) return Spread::Uniform;
  if (const auto* expression = dyn_cast<Expr>(statement)) return evaluate(expression);
  if (const auto* declarations = dyn_cast<DeclStmt>(statement)) {
    for (const Decl* one : declarations->decls()) {
      const auto* variable = dyn_cast<VarDecl>(one);
      if (!variable) continue;
      const Spread value = as_promised(declarations, visit(variable->getInit()));
      variables_[variable] = {value, Spread::Uniform, depth_, target_of(variable)};
    }
  } else if (const auto* branch = dyn_cast<IfStmt>(statement)) {
    visit(branch->getInit());
    visit(branch->getConditionVariableDeclStmt());
    const Spread condition = as_promised(branch, visit(branch->getCond()));
    note(branch, condition);
    visit_under(condition, branch->getThen());
    visit_under(condition, branch->getElse());
  } else if (const auto* choice = dyn_cast<SwitchStmt>(statement)) {
    visit(choice->getInit());
    visit(choice->getConditionVariableDeclStmt());
    const Spread condition = as_promised(choice, visit(choice->getCond()));
    note(choice, condition);
    const llvm::SaveAndRestore leaving(frame_.leaving);
    visit_under(condition, choice->getBody());
  } else if (const auto* counted = dyn_cast<ForStmt>(statement)) {
    visit(counted->getInit());
    visit_loop(counted, counted->getCond(), {counted->getBody(), counted->getInc()});
  } else if (const auto* loop = dyn_cast<WhileStmt>(statement)) {
    visit_loop(loop, loop->getCond(), {loop->getConditionVariableDeclStmt(), loop->getBody()});
  } else if (const auto* late = dyn_cast<DoStmt>(statement)) {
    visit_loop(late, late->getCond(), {late->getBody()});
  } else if (const auto* ranged = dyn_cast<CXXForRangeStmt>(statement)) {
    visit(ranged->getInit());
    for (const Stmt* start : {ranged->getRangeStmt(), ranged->getBeginStmt(), ranged->getEndStmt()})
      visit(start);
    // An array's length is the same for all, whatever it holds.
    const QualType range = ranged->getRangeInit()->getType();
    const bool is_array = !range.isNull() && range->isArrayType();
    visit_loop(ranged, is_array ? nullptr : ranged->getCond(),
               {ranged->getLoopVarStmt(), ranged->getBody()});
  } else if (const auto* exit = dyn_cast<ReturnStmt>(statement)) {
    frame_.outcome.value |= as_promised(exit, visit(exit->getRetValue()) | frame_.control);
    note(exit, frame_.control | frame_.skipping);
  } else if (isa<BreakStmt, ContinueStmt, GotoStmt>(statement)) {
    (isa<ContinueStmt>(statement) ? frame_.skipping : frame_.leaving) |=
        frame_.control | frame_.skipping;
    note(statement, frame_.control);
  } else if (const auto* assembly = dyn_cast<GCCAsmStmt>(statement)) {
    visit_assembly(assembly);
  } else {
    visit_children(statement);
  }
  return Spread::Uniform;
}

void SpreadTracer::visit_loop(const Stmt* loop, const Expr* condition,
                              std::initializer_list<const Stmt*> parts) {
  const llvm::SaveAndRestore leaving(frame_.leaving, Spread::Uniform);
  Spread spread = Spread::Uniform;
  for (int round = 0; round < kMostRounds; ++round) {
    const std::pair before(changes_, spread);
    spread |= as_promised(loop, visit(condition));
    for (const Stmt* part : parts) {
      const llvm::SaveAndRestore skipping(frame_.skipping);
      visit_under(spread, part);
    }
    spread |= frame_.leaving;
    if (before == std::pair(changes_, spread)) break;
  }
  note(loop, spread);
}

void SpreadTracer::visit_assembly(const GCCAsmStmt* assembly) {
  const std::string text = assembly->getAsmString();
  Spread value = visit_children(assembly);
  if (mentions(text, {"%tid", "%lane", "atom.", "mma.", "matrix", "elect"}))
    value = Spread::PerLane;
  if (mentions(text, {"%warpid", "%clock", "%globaltimer"})) value |= Spread::PerWarp;
  if (mentions(text, {"bar.red", "barrier.red"})) value = Spread::Uniform;
  const ptx::Effects effects = unit_.assembly_effects.lookup(assembly->getAsmLoc());
  if (effects.has_barrier) note_barrier(assembly, effects.is_plain_barrier);
  for (const Expr* output : assembly->outputs()) store(output, value);
}

}  // namespace weft::port
