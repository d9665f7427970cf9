#include "cuda/divergence.h"

#include <llvm/Support/SaveAndRestore.h>

namespace weft::port {

using namespace clang;

namespace {

constexpr int kMostRounds = 4;
constexpr size_t kDeepestCall = 64;
constexpr unsigned kSmallBlock = 128;

Spread operator|(Spread a, Spread b) { return std::max(a, b); }
Spread& operator|=(Spread& a, Spread b) { return a = a | b; }

// The class of the cooperative group that a call waits for, or nothing.
std::string_view group_awaited_by(const CallExpr* call) {
  const auto* member = dyn_cast<CXXMemberCallExpr>(call);
  if (callee_name(call) != "sync" || (!member && call->getNumArgs() != 1)) return {};
  const Expr* group = member ? member->getImplicitObjectArgument() : call->getArg(0);
  return class_name(group->IgnoreParenImpCasts()->getType());
}

bool is_block_barrier(const CallExpr* call) {
  return is_one_of(callee_name(call), {"__syncthreads", "__barrier_sync"}) ||
         group_awaited_by(call) == "thread_block";
}

bool passes_block_as_group(const CallExpr* call) {
  return llvm::any_of(call->arguments(), [](const Expr* argument) {
    return class_name(argument->getType()) == "thread_group" &&
           class_name(argument->IgnoreUnlessSpelledInSource()->getType()) == "thread_block";
  });
}

// The runtime builds a tile of several warps on the block's barrier.
bool is_on_wide_tile(const CallExpr* call) {
  const auto* member = dyn_cast<CXXMemberCallExpr>(call);
  if (!member && call->getNumArgs() == 0) return false;
  const Expr* group = member ? member->getImplicitObjectArgument() : call->getArg(0);
  const auto* tile = dyn_cast_or_null<ClassTemplateSpecializationDecl>(
      group->IgnoreParenImpCasts()->getType()->getAsCXXRecordDecl());
  if (name_of(tile) != "thread_block_tile") return false;
  const TemplateArgument& size = tile->getTemplateArgs()[0];
  return size.getKind() == TemplateArgument::Integral && size.getAsIntegral() > kCudaWarpSize;
}

bool mentions(StringRef text, std::initializer_list<const char*> parts) {
  return llvm::any_of(parts, [&](const char* part) { return text.contains(part); });
}

// The variable that an lvalue is part of. `is_through_pointer` if it only points there.
struct Root {
  const ValueDecl* variable = nullptr;  // Null for `this`.
  const FieldDecl* field = nullptr;
  bool is_known = false;
  bool is_through_pointer = false;
};

Root root_of(const Expr* lvalue) {
  Root root;
  for (const Expr* at = lvalue;;) {
    at = at->IgnoreParenCasts();
    if (const auto* member = dyn_cast<MemberExpr>(at)) {
      const auto* field = dyn_cast<FieldDecl>(member->getMemberDecl());
      if (root.is_through_pointer) return {};
      if (!root.field) root.field = field;
      at = member->getBase();
      root.is_through_pointer = member->isArrow() && !isa<CXXThisExpr>(at->IgnoreParenCasts());
    } else if (const auto* element = dyn_cast<ArraySubscriptExpr>(at)) {
      at = element->getBase();
      root.is_through_pointer |= !at->IgnoreParenImpCasts()->getType()->isArrayType();
    } else if (const auto* unary = dyn_cast<UnaryOperator>(at)) {
      at = unary->getSubExpr();
      root.is_through_pointer = unary->getOpcode() == UO_Deref;
    } else {
      const auto* use = dyn_cast<DeclRefExpr>(at);
      const auto* variable = use ? dyn_cast<VarDecl>(use->getDecl()) : nullptr;
      root.variable = variable;
      // As in `*(float4*)registers`.
      if (variable && variable->getType()->isArrayType() &&
          !variable->getType()->getBaseElementTypeUnsafe()->isPointerType()) {
        root.is_through_pointer = false;
      }
      root.is_known = isa<CXXThisExpr>(at) || (variable && variable->hasLocalStorage());
      return root;
    }
  }
}

const Expr* target_of(const VarDecl* variable) {
  const Expr* value = variable->getInit() ? variable->getInit()->IgnoreParenCasts() : nullptr;
  if (!value || value->getType().isNull()) return nullptr;
  const auto* address = dyn_cast<UnaryOperator>(value);
  const bool is_address =
      (address && address->getOpcode() == UO_AddrOf) || value->getType()->isArrayType();
  const bool is_alias = variable->getType()->isReferenceType() ||
                        (variable->getType()->isPointerType() && is_address);
  return is_alias && root_of(value).variable != variable ? value : nullptr;
}

// Runs each function on spreads in place of values, once for each combination of its arguments'.
// What is loaded from the same address is taken to be the same for all threads.
class Interpreter {
 public:
  Interpreter(Unit& unit, Divergence& result) : unit_(unit), result_(result) {}

  void run() {
    for (int round = 0; round < kMostRounds && std::exchange(fields_changed_, false); ++round) {
      outcomes_.clear();
      reached_.clear();
      for (const bool kernels : {true, false}) {
        for (const FunctionDecl* function : unit_.device_functions) {
          if (function->hasAttr<CUDAGlobalAttr>() != kernels || reached_.contains(function))
            continue;
          if (is_instantiated(function)) continue;
          invoke(function, Spreads(function->getNumParams() + 1, Spread::Uniform));
        }
      }
    }
  }

 private:
  using Spreads = std::vector<Spread>;  // Of `this`, and then of each parameter.

  struct Outcome {
    Spread value = Spread::Uniform;
    Spreads stored;  // Through `this`, references and pointers.
    bool waits = false;
    bool mixes = false;  // It has a butterfly shuffle.
  };

  struct Variable {
    Spread value = Spread::Uniform;
    Spread pointee = Spread::Uniform;  // What has been stored through it.
    int depth = 0;                     // Of branches around its declaration.
    const Expr* target = nullptr;      // The local variable that it points or refers to.
  };

  struct Frame {
    Outcome outcome;
    Variable self;
    Spread control = Spread::Uniform;
    Spread leaving = Spread::Uniform;   // The innermost loop.
    Spread skipping = Spread::Uniform;  // The rest of its body.
  };

  bool is_instantiated(const FunctionDecl* pattern) const {
    return pattern->isTemplated() && llvm::any_of(unit_.device_functions, [&](const auto* other) {
             return !other->isTemplated() && other->getEndLoc() == pattern->getEndLoc();
           });
  }

  Outcome invoke(const FunctionDecl* function, const Spreads& arguments) {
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

  void raise(const FieldDecl* field, Spread value) {
    if (field && value != Spread::Uniform) fields_changed_ |= varying_fields_.insert(field).second;
  }

  // For an object that comes from memory, or from a function without a body.
  Spread raise_fields(QualType type, Spread value) {
    if (value == Spread::Uniform || type.isNull()) return value;
    const auto* record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
    if (!record || !record->hasDefinition() || !unit_.is_users(record->getLocation())) return value;
    for (const FieldDecl* field : record->fields())
      raise(field, raise_fields(field->getType(), value));
    for (const CXXBaseSpecifier& base : record->bases()) raise_fields(base.getType(), value);
    return value;
  }

  void store(const Expr* lvalue, Spread value, bool may_lower = false) {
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

  // The user may know better, and say so in a comment on the statement's first line.
  Spread as_promised(const Stmt* statement, Spread found) {
    if (found == Spread::Uniform) return found;
    const auto [file, offset] = unit_.sources.getDecomposedSpellingLoc(statement->getBeginLoc());
    const StringRef rest = unit_.sources.getBufferData(file).substr(offset);
    return rest.substr(0, rest.find_first_of("\r\n")).contains(kUniformMark) ? Spread::Uniform
                                                                             : found;
  }

  void note(const Stmt* statement, Spread spread) {
    if (spread != Spread::Uniform) result_.spreads[statement->getBeginLoc()] |= spread;
  }

  void note_barrier(const Stmt* statement, bool is_plain) {
    result_.barriers[statement->getEndLoc()] = is_plain;
    frame_.outcome.waits = true;
  }

  Spread visit_children(const Stmt* statement) {
    Spread all = Spread::Uniform;
    for (const Stmt* child : statement->children()) all |= visit(child);
    return all;
  }

  Spread visit_under(Spread condition, const Stmt* statement) {
    const llvm::SaveAndRestore control(frame_.control, frame_.control | condition);
    const llvm::SaveAndRestore depth(depth_, depth_ + 1);
    return visit(statement);
  }

  // An operand of `?:`, `&&` or `||`.
  Spread visit_if(Spread condition, const Expr* operand) {
    const Spread value = visit_under(condition, operand);
    if (condition != Spread::Uniform && result_.holds_barrier(operand)) {
      result_.optional_waits[operand->getBeginLoc()] |= condition;
    }
    return value;
  }

  Spread visit(const Stmt* statement) {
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
      for (const Stmt* start :
           {ranged->getRangeStmt(), ranged->getBeginStmt(), ranged->getEndStmt()})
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

  void visit_loop(const Stmt* loop, const Expr* condition,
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

  void visit_assembly(const GCCAsmStmt* assembly) {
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

  Spread evaluate(const Expr* expression) {
    if (const auto* use = dyn_cast<DeclRefExpr>(expression)) {
      if (const auto* part = dyn_cast<BindingDecl>(use->getDecl()))
        return visit(part->getBinding());
      if (name_of(use->getDecl()) == "threadIdx") return Spread::PerLane;
      const Variable variable = variables_.lookup(use->getDecl());
      return variable.target
                 ? variable.value | variables_.lookup(root_of(variable.target).variable).value
                 : variable.value;
    }
    if (isa<CXXThisExpr>(expression)) return frame_.self.value;
    if (isa<LambdaExpr, UnaryExprOrTypeTraitExpr>(expression)) return Spread::Uniform;
    if (const auto* property = dyn_cast<PseudoObjectExpr>(expression)) {
      return visit(property->getSyntacticForm());
    }
    if (const auto* opaque = dyn_cast<OpaqueValueExpr>(expression)) {
      return visit(opaque->getSourceExpr());
    }
    if (const auto* coordinate = dyn_cast<MSPropertyRefExpr>(expression)) {
      const bool is_x = name_of(coordinate->getPropertyDecl()) == "x";
      return std::min(visit(coordinate->getBaseExpr()), is_x ? Spread::PerLane : Spread::PerWarp);
    }
    if (const auto* given = dyn_cast<CXXDefaultArgExpr>(expression)) return visit(given->getExpr());
    if (const auto* given = dyn_cast<CXXDefaultInitExpr>(expression))
      return visit(given->getExpr());
    if (const auto* member = dyn_cast<MemberExpr>(expression)) return evaluate_member(member);
    if (const auto* binary = dyn_cast<BinaryOperator>(expression)) return evaluate_binary(binary);
    if (const auto* call = dyn_cast<CallExpr>(expression)) return evaluate_call(call);
    if (const auto* creation = dyn_cast<CXXConstructExpr>(expression)) return construct(creation);
    if (const auto* list = dyn_cast<InitListExpr>(expression)) return evaluate_list(list);
    if (const auto* choice = dyn_cast<ConditionalOperator>(expression)) {
      const Spread condition = visit(choice->getCond());
      note(choice, condition);
      return condition | visit_if(condition, choice->getTrueExpr()) |
             visit_if(condition, choice->getFalseExpr());
    }
    const Spread value = visit_children(expression);
    const auto* unary = dyn_cast<UnaryOperator>(expression);
    if (unary && unary->isIncrementDecrementOp()) store(unary->getSubExpr(), value);
    const bool is_load = isa<ArraySubscriptExpr, CXXParenListInitExpr>(expression) ||
                         (unary && unary->getOpcode() == UO_Deref &&
                          !isa<CXXThisExpr>(unary->getSubExpr()->IgnoreParenCasts()));
    return is_load ? raise_fields(expression->getType(), value) : value;
  }

  // A field may differ only if its object does, and that field does in some object of the type.
  Spread evaluate_member(const MemberExpr* member) {
    const Spread object = visit(member->getBase());
    const auto* field = dyn_cast<FieldDecl>(member->getMemberDecl());
    if (!field || !unit_.is_users(field->getLocation()) || field->getParent()->isUnion())
      return object;
    const Expr* base = member->getBase()->IgnoreParenCasts();
    if (member->isArrow() ? !isa<CXXThisExpr>(base) : isa<ArraySubscriptExpr>(base)) {
      return raise_fields(field->getType(), object);
    }
    if (field->getType()->getBaseElementTypeUnsafe()->isRecordType()) return object;
    return varying_fields_.contains(field) ? std::min(object, Spread::Unknown) : Spread::Uniform;
  }

  Spread evaluate_list(const InitListExpr* list) {
    const auto* record = list->getType().isNull() ? nullptr : list->getType()->getAsCXXRecordDecl();
    if (!record || !record->hasDefinition() || record->getNumBases() > 0) {
      return raise_fields(list->getType(), visit_children(list));
    }
    Spread all = Spread::Uniform;
    for (const auto [field, value] : llvm::zip(record->fields(), list->inits())) {
      const Spread spread = visit(value);
      raise(field, spread);
      all |= spread;
    }
    return all;
  }

  Spread evaluate_binary(const BinaryOperator* binary) {
    if (binary->isLogicalOp()) {
      const Spread condition = visit(binary->getLHS());
      return condition | visit_if(condition, binary->getRHS());
    }
    const bool has_mixed = std::exchange(frame_.outcome.mixes, false);
    const Spread right = visit(binary->getRHS());
    const bool mixes = frame_.outcome.mixes;
    frame_.outcome.mixes |= has_mixed;
    const Spread left = visit(binary->getLHS());
    const auto* whole = dyn_cast<DeclRefExpr>(binary->getLHS());
    if (mixes && whole && binary->isAssignmentOp()) {
      // After all the steps of a butterfly the lanes agree, and perhaps so do the warps.
      return variables_[whole->getDecl()].value = std::min(left | right, Spread::Unknown);
    }
    if (binary->getOpcode() == BO_Assign) {
      const bool is_element = isa<ArraySubscriptExpr>(binary->getLHS()->IgnoreParens());
      store(binary->getLHS(), is_element ? left | right : right, true);
      return right;
    }
    if (binary->isAssignmentOp()) store(binary->getLHS(), left | right);
    if (left > Spread::Unknown && right <= Spread::Unknown && may_separate_blocks(binary))
      return Spread::Unknown;
    if (left != Spread::PerLane || right == Spread::PerLane) return left | right;
    return separates_warps(binary) ? Spread::PerWarp : left;
  }

  // As `index / blockDim.x` and `index >> 8`, which are the block's number if it is that large.
  bool may_separate_blocks(const BinaryOperator* binary) const {
    const BinaryOperatorKind kind = binary->getOpcode();
    if (kind != BO_Div && kind != BO_Shr) return false;
    const std::optional<int64_t> number = constant_value(binary->getRHS(), *unit_.ast);
    return !number || *number >= (kind == BO_Div ? kSmallBlock : llvm::Log2_32(kSmallBlock));
  }

  // As `thread / 32`, `thread >> 5` and `thread < 64`.
  bool separates_warps(const BinaryOperator* binary) const {
    const BinaryOperatorKind kind = binary->getOpcode();
    if (kind != BO_Div && kind != BO_Shr && !binary->isRelationalOp()) return false;
    const int width = unit_.project.options.warp_size == kCudaWarpSize ? kCudaWarpSize : 16;
    const int64_t number =
        constant_value(binary->getRHS(), *unit_.ast).value_or(1) + (kind == BO_LE || kind == BO_GT);
    return kind == BO_Shr ? number >= llvm::Log2_32(width) : number > 0 && number % width == 0;
  }

  Spread construct(const CXXConstructExpr* creation) {
    const FunctionDecl* constructor = creation->getConstructor();
    if (!is_followed(constructor) || constructor->isDefaulted() ||
        creation->getNumArgs() != constructor->getNumParams()) {
      return visit_children(creation);
    }
    Spreads arguments{Spread::Uniform};
    for (const Expr* argument : creation->arguments()) arguments.push_back(visit(argument));
    const Outcome outcome = invoke(constructor, arguments);
    if (outcome.waits) note_barrier(creation, false);
    return outcome.stored[0];
  }

  // Moves `function` to its definition.
  bool is_followed(const FunctionDecl*& function) {
    return function && function->hasBody(function) && unit_.is_users(function->getLocation());
  }

  Spread evaluate_call(const CallExpr* call) {
    std::vector<const Expr*> operands(call->arg_begin(), call->arg_end());
    const FunctionDecl* callee = call->getDirectCallee();
    if (!isa<CXXOperatorCallExpr>(call) || !isa_and_nonnull<CXXMethodDecl>(callee)) {
      const auto* member = dyn_cast<CXXMemberCallExpr>(call);
      operands.insert(operands.begin(), member ? member->getImplicitObjectArgument() : nullptr);
    }
    if (!is_followed(callee) || callee->isDefaulted() ||
        operands.size() != callee->getNumParams() + 1) {
      return evaluate_library_call(call);
    }
    Spreads arguments;
    for (const Expr* operand : operands) arguments.push_back(visit(operand));
    const llvm::SaveAndRestore groups(groups_are_blocks_,
                                      groups_are_blocks_ || passes_block_as_group(call));
    const Outcome outcome = invoke(callee, arguments);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] && outcome.stored[i] > arguments[i])
        store_through(operands[i], outcome.stored[i]);
    }
    const auto* body = dyn_cast<CompoundStmt>(callee->getBody());
    const bool only_waits = body && body->size() == 1 && result_.is_barrier(body->body_front());
    frame_.outcome.mixes |= outcome.mixes;
    if (outcome.waits) {
      note_barrier(call, only_waits && !call->getCallee()->HasSideEffects(*unit_.ast));
      note_callee(call, callee);
    }
    return outcome.value;
  }

  void note_callee(const CallExpr* call, const FunctionDecl* callee) {
    if (const FunctionDecl* pattern = callee->getTemplateInstantiationPattern()) callee = pattern;
    const FunctionDecl*& known =
        result_.callees.try_emplace(call->getEndLoc(), callee).first->second;
    if (known != callee) known = nullptr;
  }

  // An argument that is a pointer itself does not change with what it points to.
  void store_through(const Expr* argument, Spread value) {
    const Expr* bare = argument->IgnoreParenCasts();
    if (!bare->getType()->isPointerType() || isa<UnaryOperator, CXXThisExpr>(bare) ||
        argument->isGLValue()) {
      store(bare, value);
    } else if (const auto* use = dyn_cast<DeclRefExpr>(bare)) {
      variables_[use->getDecl()].pointee |= value;
      if (const Expr* aliased = variables_[use->getDecl()].target) store(aliased, value);
    }
  }

  // As sincosf and memcpy do.
  void store_results(const CallExpr* call, Spread value) {
    const FunctionDecl* callee = call->getDirectCallee();
    if (!callee || isa<CXXOperatorCallExpr>(call)) return;
    for (const auto [parameter, argument] : llvm::zip(callee->parameters(), call->arguments())) {
      const QualType target = parameter->getType()->getPointeeType();
      if (!target.isNull() && !target.isConstQualified()) store_through(argument, value);
    }
  }

  Spread evaluate_library_call(const CallExpr* call) {
    const std::string_view name = callee_name(call);
    const Spread arguments = visit_children(call);
    if (is_block_barrier(call) || name.starts_with("__syncthreads")) {
      note_barrier(call, is_block_barrier(call));
      return Spread::Uniform;
    }
    if ((is_one_of(name, {"sync", "reduce", "shfl", "any", "all"}) && is_on_wide_tile(call)) ||
        (groups_are_blocks_ && group_awaited_by(call) == "thread_group")) {
      note_barrier(call, false);
    }
    store_results(call, arguments);
    if (name.starts_with("atomic") || is_one_of(name, {"thread_rank", "thread_index"})) {
      return Spread::PerLane;
    }
    if (is_one_of(name, {"meta_group_rank", "clock", "clock64", "__activemask"})) {
      return Spread::PerWarp;
    }
    if (is_one_of(name, {"__ballot_sync", "__any_sync", "__all_sync", "any", "all", "ballot",
                         "reduce"}) ||
        name.starts_with("__reduce_") ||
        (name == "__shfl_sync" && call->getNumArgs() > 2 &&
         visit(call->getArg(2)) < Spread::PerLane)) {
      return std::min(arguments, Spread::Unknown);
    }
    frame_.outcome.mixes |= is_one_of(name, {"__shfl_xor_sync", "shfl_xor"});
    const auto* assignment = dyn_cast<CXXOperatorCallExpr>(call);
    if (assignment && assignment->isAssignmentOp()) {
      store(call->getArg(0), visit(call->getArg(1)));
      return arguments;
    }
    const FunctionDecl* callee = call->getDirectCallee();
    // It is defined in another file.
    if (callee && !callee->hasBody() && unit_.is_users(callee->getLocation()) &&
        !callee->isImplicit()) {
      return raise_fields(call->getType(), arguments | Spread::Unknown);
    }
    return raise_fields(call->getType(), arguments);
  }

  Unit& unit_;
  Divergence& result_;
  Frame frame_;
  int depth_ = 0;
  int changes_ = 0;  // To variables from outside the branch that changes them.
  bool fields_changed_ = true;
  bool groups_are_blocks_ = false;
  llvm::DenseMap<const ValueDecl*, Variable> variables_;
  llvm::DenseSet<const FieldDecl*> varying_fields_;
  std::map<std::pair<const FunctionDecl*, Spreads>, Outcome> outcomes_;
  llvm::DenseSet<const FunctionDecl*> reached_;
  std::vector<const FunctionDecl*> calls_;
};

}  // namespace

bool Divergence::is_barrier(const Stmt* statement) const {
  if (const auto* expression = dyn_cast<Expr>(statement)) statement = expression->IgnoreImplicit();
  return isa<CallExpr, AsmStmt>(statement) && barriers.lookup(statement->getEndLoc());
}

bool Divergence::holds_barrier(const Stmt* statement) const {
  return any_inside(statement, [&](const Stmt* inner) {
    return isa<Expr, AsmStmt, DeclStmt>(inner) && barriers.contains(inner->getEndLoc());
  });
}

Divergence find_divergence(Unit& unit) {
  Divergence result;
  Interpreter(unit, result).run();
  return result;
}

bool is_warp_collective(std::string_view name) {
  return name.starts_with("__") && name.ends_with("_sync") && name != "__barrier_sync";
}

}  // namespace weft::port
