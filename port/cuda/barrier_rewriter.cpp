#include "cuda/barrier_rewriter.h"

#include <llvm/Support/SaveAndRestore.h>

namespace weft::port {

using namespace clang;

namespace {

Statements statements_in(const Stmt* body) {
  const auto* block = dyn_cast<CompoundStmt>(body);
  if (!block) return {body};
  Statements statements(block->body_begin(), block->body_end());
  std::erase_if(statements, [](const Stmt* statement) { return isa<NullStmt>(statement); });
  return statements;
}

}  // namespace

BarrierRewriter::BarrierRewriter(Unit& unit, const Divergence& divergence, Callees& callees,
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
  result_ =
      fmt::format("\n{}// Threads that leave early still go to every barrier.\n{}bool {} = true;{}",
                  margin, margin, fmt::join(flags_, " = true, "), result_);
}

void BarrierRewriter::commit() {
  const SourceLocation at = function_->getLocation();
  unit_.replace({&file(), inside()}, result_, at, "barrier");
  if (!takes_flag_) return;
  const FunctionTypeLoc type = function_->getFunctionTypeLoc();
  const bool is_only = function_->param_empty();
  unit_.replace(unit_.written(is_only ? type.getParensRange() : type.getRParenLoc()),
                fmt::format("{}bool {} = true)", is_only ? "(" : ", ", live_), at, "barrier");
}

std::string BarrierRewriter::new_flag(const std::string& wish) {
  flags_.push_back(fresh_name(wish));
  return flags_.back();
}

std::string BarrierRewriter::guarded_condition(const Guard& guard, const Expr* condition) const {
  if (!condition) return all_of(guard);
  const std::string own = text(span_of(condition));
  return guard.empty() ? fmt::format("bool({})", own)
                       : fmt::format("{} && ({})", all_of(guard), own);
}

std::string BarrierRewriter::flag_for(const Stmt* jump, const Guard& guard) {
  if (!isa<ReturnStmt>(jump)) return isa<BreakStmt>(jump) ? loop_.going : loop_.in_turn;
  if (guard.empty() && !differs(jump)) return "";
  const Expr* value = cast<ReturnStmt>(jump)->getRetValue();
  if (value && !value->getType()->isVoidType()) throw Obstacle{jump, "returns a value"};
  if (live_.empty()) live_ = new_flag("live");
  return live_;
}

std::string BarrierRewriter::dismissal() const {
  return fmt::format("if (!{}) return{};", live_,
                     takes_flag_ && !function_->getReturnType()->isVoidType() ? " {}" : "");
}

std::string BarrierRewriter::sequence(const Statements& statements, Span span, Guard& guard,
                                      bool is_function, bool is_open) {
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
      result += waits(statement) ? around_barrier(statement, guard) : declaration(declared, guard);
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

std::string BarrierRewriter::block(const Stmt* body, Guard guard, const std::string& opening) {
  const bool has_braces = isa<CompoundStmt>(body);
  const Span whole = has_braces ? span_of(body) : extent_of(body);
  const Span inside = has_braces ? Span{whole.begin + 1, whole.end - 1} : whole;
  const std::string code = sequence(statements_in(body), inside, guard, false);
  return fmt::format("{{{}{}{}}}", opening, has_braces ? "" : " ", has_braces ? code : code + " ");
}

std::string BarrierRewriter::around_barrier(const Stmt* attributed, Guard& guard) {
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

std::string BarrierRewriter::branch(const IfStmt* statement, const Guard& guard) {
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

std::string BarrierRewriter::interleave(const IfStmt* statement, const Guard (&guards)[2]) {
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

void BarrierRewriter::check_arms_share_no_name(const Stmt* statement, const Stmt* other_arm) const {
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

std::string BarrierRewriter::loop(const Stmt* statement, Guard guard) {
  const auto* counted = dyn_cast<ForStmt>(statement);
  const auto* early = dyn_cast<WhileStmt>(statement);
  const auto* late = dyn_cast<DoStmt>(statement);
  const Stmt* body = counted ? counted->getBody() : early ? early->getBody() : late->getBody();
  const Expr* condition = counted ? counted->getCond() : early ? early->getCond() : late->getCond();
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

}  // namespace weft::port
