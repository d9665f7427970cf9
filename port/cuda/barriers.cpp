// In CUDA, a thread that has returned counts as having reached every barrier, and threads may meet
// at different barriers. In SYCL all must reach the same one. So threads that would have left stay,
// with a flag cleared, and skip everything but the barriers:
//
//     if (i >= n) return;              if (i >= n) live = false;
//     tile[t] = in[i];                 if (live) { tile[t] = in[i]; }
//     __syncthreads();                 __syncthreads();
//     out[i] = tile[0];                if (!live) return;
//                                      out[i] = tile[0];
//
// A branch or loop around a barrier is entered by the whole block if any thread wants to. A
// function that waits gets the flag as one more parameter.

#include <llvm/Support/SaveAndRestore.h>

#include "cuda/body_text.h"
#include "cuda/idle_threads.h"
#include "cuda/partings.h"
#include "cuda/rules.h"

namespace weft::port {

using namespace clang;

namespace {

using Statements = std::vector<const Stmt*>;
// The flags that must all be set for a thread to run a statement.
using Guard = std::vector<std::string>;

Statements statements_in(const Stmt* body) {
  const auto* block = dyn_cast<CompoundStmt>(body);
  if (!block) return {body};
  Statements statements(block->body_begin(), block->body_end());
  std::erase_if(statements, [](const Stmt* statement) { return isa<NullStmt>(statement); });
  return statements;
}

std::string all_of(const Guard& guard) { return fmt::format("{}", fmt::join(guard, " && ")); }

Guard operator+(Guard guard, const std::string& flag) {
  if (!flag.empty() && !llvm::is_contained(guard, flag)) guard.push_back(flag);
  return guard;
}

using Functions = std::vector<const FunctionDecl*>;

// The functions that idle threads must go into, for the barriers there.
class Callees {
 public:
  Callees(Unit& unit, const Divergence& divergence) : unit_(unit), divergence_(divergence) {}

  bool can_take_flag(const FunctionDecl* function);
  // So do those that they call in turn.
  void give_flag(const Functions& functions);
  bool takes_flag(const FunctionDecl* function) const { return flagged_.contains(function); }

 private:
  Unit& unit_;
  const Divergence& divergence_;
  std::map<const FunctionDecl*, std::optional<Functions>> own_callees_;
  llvm::DenseSet<const FunctionDecl*> flagged_;
};

// Making one rewrites the function, or throws an Obstacle. Only `commit` changes the file.
class BarrierRewriter : BodyText {
 public:
  BarrierRewriter(Unit& unit, const Divergence& divergence, Callees& callees,
                  const FunctionDecl* function, bool takes_flag)
      : BodyText(unit, function->getBody()),
        unit_(unit),
        divergence_(divergence),
        callees_(callees),
        function_(function),
        body_(function->getBody()),
        takes_flag_(takes_flag),
        partings_(unit, divergence, body_),
        idle_(unit, body_, takes_flag) {
    for_each<GotoStmt>(body_, [](const Stmt* jump) { throw Obstacle{jump, "has a goto"}; });
    if (takes_flag) live_ = fresh_name("live");
    const Statements statements = statements_in(body_);
    Guard guard = Guard() + live_;
    result_ = sequence(statements, inside(), guard, true);
    if (flags_.empty()) return;
    const std::string margin = margin_of(statements[0]);
    result_ = fmt::format(
        "\n{}// Threads that leave early still go to every barrier.\n{}bool {} = true;{}", margin,
        margin, fmt::join(flags_, " = true, "), result_);
  }

  const Functions& flagged_callees() const { return flagged_callees_; }

  void commit() {
    const SourceLocation at = function_->getLocation();
    unit_.replace({&file(), inside()}, result_, at, "barrier");
    if (!takes_flag_) return;
    const FunctionTypeLoc type = function_->getFunctionTypeLoc();
    const bool is_only = function_->param_empty();
    unit_.replace(unit_.written(is_only ? type.getParensRange() : type.getRParenLoc()),
                  fmt::format("{}bool {} = true)", is_only ? "(" : ", ", live_), at, "barrier");
  }

 private:
  // The flags that break and continue clear.
  struct Loop {
    std::string going;
    std::string in_turn;
  };

  bool waits(const Stmt* statement) const { return divergence_.holds_barrier(statement); }
  bool differs(const Stmt* statement) const { return divergence_.at(statement) != Spread::Uniform; }

  std::string new_flag(const std::string& wish) {
    flags_.push_back(fresh_name(wish));
    return flags_.back();
  }

  std::string guarded_condition(const Guard& guard, const Expr* condition) const {
    if (!condition) return all_of(guard);
    const std::string own = text(span_of(condition));
    return guard.empty() ? fmt::format("bool({})", own)
                         : fmt::format("{} && ({})", all_of(guard), own);
  }

  Span inside() const { return {span_of(body_).begin + 1, span_of(body_).end - 1}; }

  // The flag that a jump clears, or nothing if it may stay a jump.
  std::string flag_for(const Stmt* jump, const Guard& guard) {
    if (!isa<ReturnStmt>(jump)) return isa<BreakStmt>(jump) ? loop_.going : loop_.in_turn;
    if (guard.empty() && !differs(jump)) return "";
    const Expr* value = cast<ReturnStmt>(jump)->getRetValue();
    if (value && !value->getType()->isVoidType()) throw Obstacle{jump, "returns a value"};
    if (live_.empty()) live_ = new_flag("live");
    return live_;
  }

  // A statement without barriers, with its jumps made into flags, which join `after`.
  std::string plain(const Stmt* statement, const Guard& guard, Guard& after, std::string& label) {
    const Span span = extent_of(statement);
    std::string result;
    size_t done = span.begin;
    for (const auto [jump, is_last] : jumps_from(statement)) {
      const std::string flag = flag_for(jump, guard);
      if (flag.empty()) continue;
      if (!is_last && label.empty()) label = fresh_name("skip");
      const Span own = extent_of(jump);
      result += text({done, own.begin});
      const auto* exit = dyn_cast<ReturnStmt>(jump);
      const Expr* last_call = exit ? exit->getRetValue() : nullptr;
      std::string steps = flag + " = false;";
      if (last_call) steps = fmt::format("{}; {}", text(span_of(last_call)), steps);
      if (!is_last) steps += fmt::format(" goto {};", label);
      result += is_last && !last_call ? steps : "{ " + steps + " }";
      done = own.end;
      after = after + flag;
    }
    return result + text({done, span.end});
  }

  // Idle threads get a zero. `is_number` if that may have any arithmetic type.
  std::string value_under(const Guard& guard, const Expr* value, bool is_number) const {
    const QualType type = value->IgnoreParenImpCasts()->getType();
    const bool is_simple = !isa<BinaryOperator, ConditionalOperator>(value->IgnoreImpCasts());
    const char* form = !is_number || type->isDependentType() || !type->isArithmeticType()
                           ? "weft_port::value_if({}, [&] {{ return {}; }})"
                       : is_simple ? "{} ? {} : 0"
                                   : "{} ? ({}) : 0";
    return fmt::format(fmt::runtime(form), all_of(guard), text(span_of(value)));
  }

  // It stays in scope for what follows the next barrier, so only its initial values are guarded.
  std::string declaration(const DeclStmt* statement, const Guard& guard) {
    const Span span = extent_of(statement);
    std::string result;
    size_t done = span.begin;
    for (const Decl* one : statement->decls()) {
      const auto* variable = dyn_cast<VarDecl>(one);
      if (!variable || guard.empty() || !variable->hasLocalStorage()) continue;
      const QualType type = variable->getType();
      if (type.isDestructedType())
        throw Obstacle{statement, "declares an object with a destructor"};
      const Expr* value = variable->getInit();
      if (idle_.is_harmless(value)) continue;
      const auto* list = dyn_cast<InitListExpr>(value->IgnoreImplicit());
      if (list && list->isSemanticForm() && list->getSyntacticForm())
        list = list->getSyntacticForm();
      if (type->isReferenceType()) {
        const auto* element = dyn_cast<ArraySubscriptExpr>(value->IgnoreParenImpCasts());
        if (element && idle_.is_harmless(element->getBase()) &&
            idle_.is_harmless(element->getIdx()))
          continue;
        throw Obstacle{statement, "binds a reference"};
      }
      if (!list && !type->isScalarType() && variable->getInitStyle() != VarDecl::CInit) {
        throw Obstacle{statement, "runs a constructor"};
      }
      for (const Expr* part : list ? list->inits() : ArrayRef(value)) {
        if (idle_.is_harmless(part)) continue;
        if (isa<InitListExpr, ParenListExpr>(part))
          throw Obstacle{statement, "has a nested initialiser"};
        const Span own = span_of(part);
        const bool is_number = !list && !type->getContainedAutoType() && type->isBuiltinType();
        result += text({done, own.begin}) + value_under(guard, part, is_number);
        done = own.end;
      }
    }
    return result + text({done, span.end});
  }

  // The first call that waits, if the statement is sure to make it before any other effect.
  const CallExpr* leading_wait(const Stmt* part) const {
    if (!part || isa<LambdaExpr, StmtExpr>(part) || !waits(part)) return nullptr;
    if (const auto* choice = dyn_cast<IfStmt>(part)) {
      return choice->getInit() || choice->getConditionVariable() ? nullptr
                                                                 : leading_wait(choice->getCond());
    }
    if (const auto* declared = dyn_cast<DeclStmt>(part)) {
      const auto* first = dyn_cast<VarDecl>(*declared->decl_begin());
      return first ? leading_wait(first->getInit()) : nullptr;
    }
    if (!isa<Expr, ReturnStmt>(part)) return nullptr;
    const auto* binary = dyn_cast<BinaryOperator>(part);
    const bool is_ordered = isa<AbstractConditionalOperator>(part) ||
                            (binary && (binary->isLogicalOp() || binary->isCommaOp()));
    for (const Stmt* child : part->children()) {
      if (is_ordered || waits(child)) return leading_wait(child);
    }
    return dyn_cast<CallExpr>(part);
  }

  // Idle threads abstain.
  std::string vote_under(const Guard& guard, const CallExpr* vote) const {
    return fmt::format(fmt::runtime(callee_name(vote) == "__syncthreads_and" ? "{}(!({}) || ({}))"
                                                                             : "{}({} && ({}))"),
                       callee_name(vote), all_of(guard), text(span_of(vote->getArg(0))));
  }

  // The call as idle threads can make it too.
  std::string call_under(const Guard& guard, const CallExpr* call) {
    const FunctionDecl* callee = divergence_.callees.lookup(call->getEndLoc());
    const auto* member = dyn_cast<MemberExpr>(call->getCallee()->IgnoreParenImpCasts());
    if (!callee || call->getNumArgs() != callee->getNumParams() ||
        llvm::any_of(call->arguments(), llvm::IsaPred<CXXDefaultArgExpr>) ||
        !idle_.is_harmless(member ? member->getBase() : call->getCallee()) ||
        call->getEndLoc().isMacroID() || !callees_.can_take_flag(callee)) {
      throw Obstacle{call, "waits inside a call"};
    }
    flagged_callees_.push_back(callee);
    const Span whole = span_of(call);
    std::string result;
    size_t done = whole.begin;
    for (const auto [parameter, argument] : llvm::zip(callee->parameters(), call->arguments())) {
      const bool is_reference = parameter->getType()->isReferenceType();
      if (idle_.is_harmless(argument) ||
          (is_reference && isa<DeclRefExpr>(argument->IgnoreParenImpCasts())))
        continue;
      if (is_reference) throw Obstacle{call, "waits inside a call that binds a reference"};
      const Span own = span_of(argument);
      result += text({done, own.begin}) +
                value_under(guard, argument, !parameter->getType()->isDependentType());
      done = own.end;
    }
    return fmt::format("{}{}{}{})", result, text({done, whole.end - 1}),
                       callee->param_empty() ? "" : ", ", all_of(guard));
  }

  // Declarations that make a statement's votes and calls for the whole block, each followed by a
  // new line. The statement then uses their names, and no longer waits.
  std::string hoist_waits(const Stmt* statement, const Guard& guard) {
    std::string result;
    while (const CallExpr* call = guard.empty() ? nullptr : leading_wait(statement)) {
      const bool is_vote = callee_name(call).starts_with("__syncthreads_");
      const FunctionDecl* callee = divergence_.callees.lookup(call->getEndLoc());
      if (!is_vote &&
          (!callee || callee->getReturnType()->isVoidType() || call == bare_call(statement)))
        break;
      const std::string name = fresh_name(is_vote ? "votes" : "result");
      result += fmt::format("{} {} = {};\n{}", is_vote ? "const int" : "auto", name,
                            is_vote ? vote_under(guard, call) : call_under(guard, call),
                            margin_of(statement));
      substitute(call, name);
      divergence_.barriers.erase(call->getEndLoc());
    }
    return result;
  }

  static const CallExpr* bare_call(const Stmt* statement) {
    const auto* expression = dyn_cast<Expr>(statement);
    return expression ? dyn_cast<CallExpr>(expression->IgnoreImplicit()) : nullptr;
  }

  // Ends idle threads once no barrier is left.
  std::string dismissal() const {
    return fmt::format("if (!{}) return{};", live_,
                       takes_flag_ && !function_->getReturnType()->isVoidType() ? " {}" : "");
  }

  // The statements that fill `span`. Their scope goes on to a barrier if `is_open`.
  std::string sequence(const Statements& statements, Span span, Guard& guard, bool is_function,
                       bool is_open = false) {
    size_t tail = statements.size();
    while (!is_open && tail > 0 && !waits(statements[tail - 1])) --tail;
    std::string result;
    std::string group;  // Neighbours that share one guard.
    std::string margin;
    const auto close_group = [&] {
      if (group.empty()) return;
      const std::string body = indent("\n" + (group[0] == '#' ? "" : margin) + group, "  ");
      result += fmt::format("if ({}) {{{}\n{}}}", all_of(guard), body, margin);
      group.clear();
    };
    size_t done = span.begin;
    for (size_t i = 0; i < statements.size(); ++i) {
      const Stmt* statement = statements[i];
      if (is_function && i == tail) {
        close_group();
        if (!guard.empty()) result += fmt::format("\n{}{}", margin_of(statement), dismissal());
        break;
      }
      const Span own = extent_of(statement);
      std::string before = gap({done, own.begin}, statement);
      const size_t line_end = own.end < span.end ? end_of_comment(own.end) : own.end;
      const std::string comment = text({own.end, line_end});
      done = line_end;
      if (const std::string hoisted = hoist_waits(statement, guard); !hoisted.empty()) {
        close_group();
        result += std::exchange(before, "") + hoisted;
        if (is_function && i + 1 == tail && !waits(statement)) {
          result += fmt::format("{}\n{}", dismissal(), margin_of(statement));
          done = own.begin;
          break;
        }
      }
      const auto* declared = i < tail ? dyn_cast<DeclStmt>(statement) : nullptr;
      if (waits(statement) || declared) {
        close_group();
        result += before;
        result +=
            waits(statement) ? around_barrier(statement, guard) : declaration(declared, guard);
        result += comment;
        continue;
      }
      Guard after = guard;
      std::string label;
      const std::string code = plain(statement, guard, after, label) + comment;
      if (group.empty()) margin = margin_of(statement);
      (group.empty() ? result : group) += before;
      if (group.empty() && !guard.empty() && result.ends_with('\n')) result += margin;
      (guard.empty() ? result : group) += code;
      if (jumps_from(statement).empty()) continue;
      // What follows may use the declarations in this group.
      const auto declares = [](const Stmt* one) { return isa<DeclStmt>(one); };
      if (i + 1 < statements.size() && i > tail &&
          std::any_of(&statements[tail], &statements[i], declares)) {
        throw Obstacle{statement, "jumps from among declarations"};
      }
      close_group();
      if (!label.empty()) result += fmt::format("\n{}{}:;", margin, label);
      guard = after;
    }
    close_group();
    return result + text({done, span.end});
  }

  // The body of a branch or loop, in braces.
  std::string block(const Stmt* body, Guard guard, const std::string& opening = "") {
    const bool has_braces = isa<CompoundStmt>(body);
    const Span whole = has_braces ? span_of(body) : extent_of(body);
    const Span inside = has_braces ? Span{whole.begin + 1, whole.end - 1} : whole;
    const std::string code = sequence(statements_in(body), inside, guard, false);
    return fmt::format("{{{}{}{}}}", opening, has_braces ? "" : " ",
                       has_braces ? code : code + " ");
  }

  std::string around_barrier(const Stmt* attributed, Guard& guard) {
    const Stmt* statement = without_attributes(attributed);
    const Span extent = extent_of(attributed);
    if (divergence_.is_barrier(statement)) return text(extent);
    Guard after = guard;
    for (const Jump& jump : jumps_from(statement)) after = after + flag_for(jump.statement, guard);
    const bool parts =
        any_inside(statement, [&](const Stmt* part) { return partings_.contains(part); });
    if (after.empty() && !parts) return text(extent);

    std::string result = text({extent.begin, span_of(statement).begin});
    if (isa<CompoundStmt>(statement)) {
      result += block(statement, guard);
    } else if (const auto* choice = dyn_cast<IfStmt>(statement)) {
      result += branch(choice, guard);
    } else if (isa<ForStmt, WhileStmt, DoStmt>(statement)) {
      result += loop(statement, after);
    } else if (const CallExpr* call = bare_call(statement); call && call == leading_wait(call)) {
      result += call_under(guard, call) + ";";
    } else {
      throw Obstacle{statement, isa<SwitchStmt, CXXForRangeStmt>(statement)
                                    ? "has a barrier in a switch or a range-based loop"
                                    : "waits inside a call"};
    }
    result = lost_comments(file().tokens, extent, result, "\n" + margin_of(statement)) + result;
    // A return inside may have become a flag only because of a guard there.
    const auto returns = [](const Jump& jump) { return isa<ReturnStmt>(jump.statement); };
    guard = llvm::any_of(jumps_from(statement), returns) ? after + live_ : after;
    return result;
  }

  std::string branch(const IfStmt* statement, const Guard& guard) {
    const Stmt* first = statement->getThen();
    const Stmt* second = statement->getElse();
    if (statement->isConstexpr() ||
        (!differs(statement) && (guard.empty() || idle_.is_common(statement->getCond())))) {
      const std::string head = text({span_of(statement).begin, extent_of(first).begin});
      const std::string start = head + block(first, guard);
      return second ? start + " else " + block(second, guard) : start;
    }
    if (statement->getInit() || statement->getConditionVariable() || waits(statement->getCond())) {
      throw Obstacle{statement, "declares or waits in its condition"};
    }
    const std::string margin = margin_of(statement);
    const std::string taken = new_flag("taken");
    std::string result =
        fmt::format("{} = {};\n{}", taken, guarded_condition(guard, statement->getCond()), margin);
    const Guard guards[] = {guard + taken, guard + ("!" + taken)};
    if (waits(first) && waits(second) && differs(statement)) {
      return result + interleave(statement, guards);
    }
    const auto arm = [&](const Stmt* body, const Guard& own) {
      if (!waits(body) && jumps_from(body).empty()) {
        return fmt::format("if ({}) {}", all_of(own), text(extent_of(body)));
      }
      if (!waits(body)) return block(body, own);
      return fmt::format("if (__syncthreads_or({})) {}", all_of(own), block(body, own));
    };
    // Threads that pass the barriers by do not wait for those that go there.
    const bool second_leads = second && !waits(second);
    if (second_leads) result += arm(second, guards[1]) + "\n" + margin;
    result += arm(first, guards[0]);
    if (second && !second_leads) result += "\n" + margin + arm(second, guards[1]);
    return result;
  }

  // Both arms run up to their first barriers, which become one, and so on.
  std::string interleave(const IfStmt* statement, const Guard (&guards)[2]) {
    const Stmt* arms[] = {statement->getThen(), statement->getElse()};
    std::vector<std::string> pieces[2];
    for (int side = 0; side < 2; ++side) {
      Guard guard = guards[side];
      const Span whole = extent_of(arms[side]);
      const bool has_braces = isa<CompoundStmt>(arms[side]);
      size_t begin = whole.begin + has_braces;
      Statements piece;
      for (const Stmt* one : statements_in(arms[side])) {
        check_arms_share_no_name(one, arms[1 - side]);
        if (!waits(one)) {
          piece.push_back(one);
          continue;
        }
        if (!divergence_.is_barrier(one)) throw Obstacle{one, "nests a barrier in one of two arms"};
        pieces[side].push_back(sequence(piece, {begin, extent_of(one).begin}, guard, false, true));
        piece.clear();
        begin = extent_of(one).end;
      }
      const size_t end = has_braces ? span_of(arms[side]).end - 1 : whole.end;
      pieces[side].push_back(sequence(piece, {begin, end}, guard, false));
    }
    if (pieces[0].size() != pieces[1].size()) {
      throw Obstacle{statement, "has more barriers in one arm than in the other"};
    }
    const std::string margin = margin_of(statement);
    std::string result = "{";
    for (size_t i = 0; i < pieces[0].size(); ++i) {
      if (i > 0) result += fmt::format("\n{}  __syncthreads();", margin);
      for (const auto& side : pieces) {
        const StringRef piece = StringRef(side[i]).trim();
        if (!piece.empty()) result += fmt::format("\n{}  {}", margin, piece.str());
      }
    }
    return fmt::format("{}\n{}}}", result, margin);
  }

  void check_arms_share_no_name(const Stmt* statement, const Stmt* other_arm) const {
    const auto* declared = dyn_cast<DeclStmt>(statement);
    if (!declared) return;
    const Span other = span_of(other_arm);
    const Tokens& tokens = file().tokens;
    for (const Decl* one : declared->decls()) {
      for (size_t at = tokens.index_at(other.begin); tokens[at].offset < other.end; ++at) {
        if (tokens[at] == name_of(dyn_cast<NamedDecl>(one)) && tokens[at - 1] != ".") {
          throw Obstacle{statement, "declares a name that the other arm uses too"};
        }
      }
    }
  }

  std::string loop(const Stmt* statement, Guard guard) {
    const auto* counted = dyn_cast<ForStmt>(statement);
    const auto* early = dyn_cast<WhileStmt>(statement);
    const auto* late = dyn_cast<DoStmt>(statement);
    const Stmt* body = counted ? counted->getBody() : early ? early->getBody() : late->getBody();
    const Expr* condition = counted ? counted->getCond()
                            : early ? early->getCond()
                                    : late->getCond();
    if ((counted && counted->getConditionVariable()) || (early && early->getConditionVariable()) ||
        waits(condition)) {
      throw Obstacle{statement, "declares or waits in its condition"};
    }
    const auto has = [&](Stmt::StmtClass kind) {
      return llvm::any_of(jumps_from(body),
                          [&](const Jump& jump) { return jump.statement->getStmtClass() == kind; });
    };
    if (has(Stmt::ReturnStmtClass) && live_.empty()) live_ = new_flag("live");
    if (has(Stmt::ReturnStmtClass)) guard = guard + live_;
    const bool keeps_head = counted && !differs(statement) && !has(Stmt::BreakStmtClass) &&
                            idle_.has_common_count(counted);
    const llvm::SaveAndRestore outer(loop_,
                                     {keeps_head ? "" : new_flag("looping"),
                                      has(Stmt::ContinueStmtClass) ? new_flag("in_turn") : ""});
    const std::string opening =
        loop_.in_turn.empty() ? "" : fmt::format(" {} = true;", loop_.in_turn);
    const std::string inner = block(body, guard + loop_.going, opening);
    if (keeps_head) return text({span_of(statement).begin, extent_of(body).begin}) + inner;

    const std::string vote = fmt::format("__syncthreads_or({} = {})", loop_.going,
                                         guarded_condition(guard + loop_.going, condition));
    const std::string reset = fmt::format("\n{}{} = true;", margin_of(statement), loop_.going);
    if (early) return fmt::format("while ({}) {}{}", vote, inner, reset);
    if (late) return fmt::format("do {} while ({});{}", inner, vote, reset);
    const auto when = [&](const Guard& own, const Stmt* expression) -> std::string {
      if (!expression) return "";
      const std::string code = text(span_of(expression));
      return own.empty() ? code
                         : fmt::format("{} ? void({}) : void()", all_of(own),
                                       isa<BinaryOperator>(expression) &&
                                               cast<BinaryOperator>(expression)->isCommaOp()
                                           ? "(" + code + ")"
                                           : code);
    };
    const auto* declared = dyn_cast_or_null<DeclStmt>(counted->getInit());
    return fmt::format(
        "for ({} {}; {}) {}{}",
        declared ? declaration(declared, guard) : when(guard, counted->getInit()) + ";", vote,
        when(guard + loop_.going, counted->getInc()), inner, reset);
  }

  Unit& unit_;
  Divergence divergence_;
  Callees& callees_;
  const FunctionDecl* function_;
  const Stmt* body_;
  bool takes_flag_;
  Partings partings_;
  IdleThreads idle_;
  std::string result_;
  Functions flagged_callees_;
  std::vector<std::string> flags_;
  std::string live_;
  Loop loop_;
};

// Whether one more parameter, with a default, leaves all other uses of the function as they are.
bool can_gain_parameter(const FunctionDecl* function) {
  const FunctionTemplateDecl* pattern = function->getDescribedFunctionTemplate();
  const auto is_written = [](const FunctionDecl* instance) {
    return instance->getTemplateSpecializationKind() > TSK_ImplicitInstantiation;
  };
  const QualType result = function->getDeclaredReturnType();
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const FunctionTypeLoc type = function->getFunctionTypeLoc();
  return function->getIdentifier() && type && type.getRParenLoc().isFileID() &&
         function->isFirstDecl() && function->getMostRecentDecl() == function &&
         function->getDeclContext()
             ->getRedeclContext()
             ->lookup(function->getDeclName())
             .isSingleResult() &&
         !function->isFunctionTemplateSpecialization() && !function->isVariadic() &&
         std::ranges::none_of(function->parameters(), &ParmVarDecl::isParameterPack) &&
         (!pattern || llvm::none_of(pattern->specializations(), is_written)) &&
         (!method || !method->isVirtual()) && !result->isReferenceType() &&
         !result->getContainedAutoType();
}

bool Callees::can_take_flag(const FunctionDecl* function) {
  const auto [entry, is_new] = own_callees_.try_emplace(function);
  if (!is_new || !can_gain_parameter(function)) return entry->second.has_value();
  try {
    entry->second = BarrierRewriter(unit_, divergence_, *this, function, true).flagged_callees();
    return true;
  } catch (const Obstacle&) {
    return false;
  }
}

void Callees::give_flag(const Functions& functions) {
  for (const FunctionDecl* function : functions) {
    if (flagged_.insert(function).second) give_flag(*own_callees_[function]);
  }
}

void report(Unit& unit, const Partings& partings, const Obstacle& obstacle) {
  const Stmt* at = partings.surest() ? partings.surest() : obstacle.statement;
  const bool is_sure = partings.is_sure() || !partings.surest();
  unit.report(
      at->getBeginLoc(),
      {is_sure ? Severity::Error : Severity::Warning, "divergent-barrier",
       fmt::format("{} before a barrier, which the target does not allow, and line {} {}",
                   is_sure ? "threads of a block part here" : "threads may part here",
                   unit.place(obstacle.statement->getBeginLoc()).line, obstacle.reason),
       fmt::format("guard the work with a flag, or if all agree, say '// {}'", kUniformMark)});
}

}  // namespace

void rewrite_barriers(Unit& unit, const Divergence& divergence) {
  if (divergence.barriers.empty()) return;
  for (const auto& [at, spread] : divergence.optional_waits) {
    unit.report(
        at, {spread > Spread::Unknown ? Severity::Error : Severity::Warning, "divergent-barrier",
             "this operand waits at a barrier, but not all threads of a block may evaluate it",
             "write it as an if statement"});
  }
  Functions functions = unit.written_functions();
  std::erase_if(functions, [&](const FunctionDecl* function) {
    return !divergence.holds_barrier(function->getBody());
  });
  // Lambdas before the functions around them.
  std::ranges::reverse(functions);
  Callees callees(unit, divergence);
  // The first pass learns which functions take a flag.
  for (const bool commits : {false, true}) {
    for (const FunctionDecl* function : functions) {
      const Partings partings(unit, divergence, function->getBody());
      const bool takes_flag = callees.takes_flag(function);
      if (commits) partings.check_bypasses();
      if (!partings.surest() && !takes_flag) continue;
      try {
        BarrierRewriter rewriter(unit, divergence, callees, function, takes_flag);
        callees.give_flag(rewriter.flagged_callees());
        if (commits) rewriter.commit();
      } catch (const Obstacle& obstacle) {
        if (commits) report(unit, partings, obstacle);
      }
    }
  }
}

}  // namespace weft::port
