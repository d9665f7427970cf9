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
// A branch or loop around a barrier is entered by the whole block if any thread wants to.

#include <llvm/Support/SaveAndRestore.h>

#include "cuda/rules.h"

namespace weft::port {

using namespace clang;

namespace {

using Statements = std::vector<const Stmt*>;
// The flags that must all be set for a thread to run a statement.
using Guard = std::vector<std::string>;

// Why a function cannot be rewritten.
struct Obstacle {
  const Stmt* statement;
  const char* reason;
};

const Stmt* without_attributes(const Stmt* statement) {
  const auto* attributed = dyn_cast<AttributedStmt>(statement);
  return attributed ? attributed->getSubStmt() : statement;
}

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

class BarrierRewriter {
 public:
  BarrierRewriter(Unit& unit, const Divergence& divergence, const FunctionDecl* function)
      : unit_(unit), divergence_(divergence), body_(function->getBody()) {}

  void run() {
    if (!isa<CompoundStmt>(body_) || !waits(body_)) return;
    find_causes(body_, false, false);
    if (!cause_) return;
    try {
      rewrite_body();
    } catch (const Obstacle& obstacle) {
      const bool is_sure = spread_ > Spread::Unknown;
      unit_.report(
          cause_->getBeginLoc(),
          {is_sure ? Severity::Error : Severity::Warning, "divergent-barrier",
           fmt::format("{} before a barrier, which the target does not allow, and line {} {}",
                       is_sure ? "threads of a block part here" : "threads may part here",
                       unit_.place(obstacle.statement->getBeginLoc()).line, obstacle.reason),
           fmt::format("guard the work with a flag, or if all agree, say '// {}'", kUniformMark)});
    }
  }

 private:
  // The flags that break and continue clear.
  struct Loop {
    std::string going;
    std::string in_turn;
  };

  bool waits(const Stmt* statement) const { return divergence_.holds_barrier(statement); }
  bool differs(const Stmt* statement) const { return divergence_.at(statement) != Spread::Uniform; }

  // The flags say whether a barrier follows, in the function and in this turn of the loop.
  void find_causes(const Stmt* statement, bool waits_later, bool waits_in_turn) {
    if (!statement || isa<Expr>(statement)) return;
    const bool matters = isa<ReturnStmt, GotoStmt>(statement) ? waits_later
                         : isa<ContinueStmt>(statement)       ? waits_in_turn
                                                              : chooses_barrier(statement);
    // AMD's barriers count only the waves that are left, but a wave would wait in both arms.
    const auto* branch = dyn_cast<IfStmt>(statement);
    const bool is_hazard =
        unit_.is_sycl() || (branch && waits(branch->getThen()) && waits(branch->getElse()));
    if (matters && is_hazard && differs(statement)) {
      causes_.insert(statement);
      if (divergence_.at(statement) >= spread_) cause_ = statement;
      spread_ = divergence_.at(cause_);
    }
    waits_later |= is_loop(statement) && waits(statement);
    waits_in_turn &= !is_loop(statement);
    const Statements children(statement->child_begin(), statement->child_end());
    for (const Stmt* child : llvm::reverse(children)) {
      find_causes(child, waits_later, waits_in_turn);
      if (isa<CompoundStmt>(statement) && waits(child)) waits_later = waits_in_turn = true;
    }
  }

  bool chooses_barrier(const Stmt* statement) const {
    if (!differs(statement)) return false;
    const auto* branch = dyn_cast<IfStmt>(statement);
    if (branch) return waits(branch->getThen()) || waits(branch->getElse());
    return (is_loop(statement) || isa<SwitchStmt>(statement)) && waits(statement);
  }

  // Text.

  Span span_of(const Stmt* statement) const {
    const FileSpan where = unit_.written(statement->getSourceRange());
    if (where.file != file_ || !file_) throw Obstacle{statement, "comes from inside a macro"};
    return where.span;
  }

  // With its semicolon, and with a #pragma before it.
  Span extent_of(const Stmt* statement) const {
    const Tokens& tokens = file_->tokens;
    Span span = span_of(without_attributes(statement));
    size_t first = tokens.index_at(span.begin);
    while (isa<AttributedStmt>(statement) && tokens[first - 1].directive != 0) {
      size_t hash = first - 1;
      while (!tokens.starts_directive(hash)) --hash;
      if (tokens[hash + 1] != "pragma") break;
      first = hash;
    }
    span.begin = tokens[first].offset;
    const size_t next = tokens.index_at(span.end);
    if (tokens[next] == ";" && tokens[next - 1] != ";") span.end = tokens[next].end();
    return span;
  }

  std::string text(Span span) const { return edits_.apply(file_->text, span); }

  // Past a // comment that follows on the same line, if there is one.
  size_t end_of_comment(size_t offset) const {
    const std::string& all = file_->text;
    const size_t next = std::min(all.find_first_not_of(" \t", offset), all.size());
    return all.compare(next, 2, "//") == 0 ? all.find_first_of("\r\n", next) : offset;
  }

  // Comments and blanks. Braces that this rule adds must not straddle an #if.
  std::string gap(Span span, const Stmt* near) const {
    if (span.begin > span.end) throw Obstacle{near, "shares a macro with its neighbour"};
    const Tokens& tokens = file_->tokens;
    for (size_t at = tokens.index_at(span.begin); tokens[at].offset < span.end; ++at) {
      if (tokens.starts_directive(at) &&
          (tokens[at + 1].text.starts_with("if") || tokens[at + 1] == "endif")) {
        throw Obstacle{near, "is under an #if"};
      }
    }
    return text(span);
  }

  std::string margin_of(const Stmt* statement) const {
    return indentation_at(file_->text, span_of(without_attributes(statement)).begin);
  }

  std::string fresh_name(const std::string& wish) {
    std::string name = wish;
    for (int n = 2;
         unit_.ast->Idents.find(name) != unit_.ast->Idents.end() || !names_.insert(name).second;
         ++n) {
      name = wish + std::to_string(n);
    }
    return name;
  }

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

  // What threads that have left may still compute.

  // It reads no memory, calls nothing that could, and cannot trap.
  bool is_harmless(const Stmt* expression) const {
    return !any_inside(expression, [&](const Stmt* part) {
      if (const auto* binary = dyn_cast<BinaryOperator>(part)) {
        const bool divides = binary->getOpcode() == BO_Div || binary->getOpcode() == BO_Rem;
        return binary->isAssignmentOp() ||
               (divides && !is_common(binary->getRHS()) && !binary->getType()->isFloatingType());
      }
      if (const auto* unary = dyn_cast<UnaryOperator>(part)) {
        return unary->isIncrementDecrementOp() || unary->getOpcode() == UO_Deref;
      }
      if (const auto* member = dyn_cast<MemberExpr>(part)) return member->isArrow();
      if (const auto* use = dyn_cast<DeclRefExpr>(part))
        return use->getDecl()->getType()->isReferenceType();
      if (const auto* creation = dyn_cast<CXXConstructExpr>(part)) {
        return unit_.is_users(creation->getConstructor()->getLocation()) &&
               !creation->getConstructor()->isTrivial();
      }
      return isa<ArraySubscriptExpr, StmtExpr>(part) ||
             (isa<CallExpr>(part) && !is_index_query(callee_name(part)));
    });
  }

  static bool is_index_query(std::string_view name) {
    return name.starts_with("__fetch_builtin") || name.starts_with("make_") ||
           is_one_of(name, {"this_thread_block", "tiled_partition", "thread_rank", "min", "max"});
  }

  bool is_modified(const VarDecl* variable, const Stmt* within) const {
    if (variable->getType().isConstQualified()) return false;
    int uses = 0;
    const auto names_it = [&](const Stmt* part) {
      const auto* use = dyn_cast<DeclRefExpr>(part);
      return use && use->getDecl() == variable;
    };
    any_inside(within, [&](const Stmt* part) {
      const auto* read = dyn_cast<ImplicitCastExpr>(part);
      if (read && read->getCastKind() == CK_LValueToRValue)
        uses -= names_it(read->getSubExpr()->IgnoreParens());
      uses += names_it(part);
      return false;
    });
    return uses > 0;
  }

  // Threads that have left get the same value as they would have had.
  bool is_common(const Stmt* expression, const VarDecl* counter = nullptr) const {
    return is_harmless(expression) && !any_inside(expression, [&](const Stmt* part) {
             const auto* use = dyn_cast<DeclRefExpr>(part);
             const auto* variable = use ? dyn_cast<VarDecl>(use->getDecl()) : nullptr;
             if (!variable || variable == counter) return false;
             if (!variable->hasLocalStorage()) return !variable->getType().isConstQualified();
             return is_modified(variable, body_) ||
                    (!isa<ParmVarDecl>(variable) && !is_common(variable->getInit()));
           });
  }

  // As `for (int s = blockDim.x / 2; s > 0; s >>= 1)`, which the whole block can run as it is.
  bool has_common_count(const ForStmt* loop) const {
    const auto* start = dyn_cast_or_null<DeclStmt>(loop->getInit());
    const auto* counter =
        start && start->isSingleDecl() ? dyn_cast<VarDecl>(start->getSingleDecl()) : nullptr;
    if (!counter || !loop->getInc() || is_modified(counter, loop->getBody())) return false;
    return is_common(counter->getInit()) && is_common(loop->getCond(), counter) &&
           isa<BinaryOperator, UnaryOperator>(loop->getInc()) &&
           llvm::all_of(loop->getInc()->children(),
                        [&](const Stmt* part) { return is_common(part, counter); });
  }

  // Statements.

  void rewrite_body() {
    file_ = unit_.written(body_->getSourceRange()).file;
    const Span whole = span_of(body_);
    edits_ = file_->edits;
    const Span inside{whole.begin + 1, whole.end - 1};
    for_each<GotoStmt>(body_, [](const Stmt* jump) { throw Obstacle{jump, "has a goto"}; });
    const Statements statements = statements_in(body_);
    Guard guard;
    std::string result = sequence(statements, inside, guard, true);
    const std::string margin = margin_of(statements[0]);
    if (!flags_.empty()) {
      result = fmt::format(
          "\n{}// Threads that leave early still go to every barrier.\n{}bool {} = true;{}", margin,
          margin, fmt::join(flags_, " = true, "), result);
    }
    unit_.replace({file_, inside}, result, cause_->getBeginLoc(), "barrier");
  }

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
      if (is_harmless(value)) continue;
      const auto* list = dyn_cast<InitListExpr>(value->IgnoreImplicit());
      if (list && list->isSemanticForm() && list->getSyntacticForm())
        list = list->getSyntacticForm();
      if (type->isReferenceType()) {
        const auto* element = dyn_cast<ArraySubscriptExpr>(value->IgnoreParenImpCasts());
        if (element && is_harmless(element->getBase()) && is_harmless(element->getIdx())) continue;
        throw Obstacle{statement, "binds a reference"};
      }
      if (!list && !type->isScalarType() && variable->getInitStyle() != VarDecl::CInit) {
        throw Obstacle{statement, "runs a constructor"};
      }
      for (const Expr* part : list ? list->inits() : ArrayRef(value)) {
        if (is_harmless(part)) continue;
        if (isa<InitListExpr, ParenListExpr>(part))
          throw Obstacle{statement, "has a nested initialiser"};
        const Span own = span_of(part);
        const bool is_number = !list && !type->getContainedAutoType() && type->isBuiltinType() &&
                               part->IgnoreParenImpCasts()->getType()->isBuiltinType();
        const bool is_simple = !isa<BinaryOperator, ConditionalOperator>(part->IgnoreImpCasts());
        result += text({done, own.begin});
        result +=
            fmt::format(fmt::runtime(!is_number  ? "weft_port::value_if({}, [&] {{ return {}; }})"
                                     : is_simple ? "{} ? {} : 0"
                                                 : "{} ? ({}) : 0"),
                        all_of(guard), text(own));
        done = own.end;
      }
    }
    return result + text({done, span.end});
  }

  // For a statement that begins by counting the block's votes, a declaration that counts them.
  // Threads that have left abstain. The statement then uses that name, and no longer waits.
  std::string hoist_vote(const Stmt* statement, const Guard& guard) {
    const auto* choice = dyn_cast<IfStmt>(statement);
    const Stmt* head = choice && !choice->getInit() ? choice->getCond() : statement;
    if (!isa<Expr, DeclStmt>(head)) return "";
    const CallExpr* vote = nullptr;
    const bool is_conditional = any_inside(head, [&](const Stmt* part) {
      if (callee_name(part).starts_with("__syncthreads_")) vote = cast<CallExpr>(part);
      const auto* binary = dyn_cast<BinaryOperator>(part);
      const auto* declared = dyn_cast<DeclStmt>(part);
      return !vote && (isa<ConditionalOperator>(part) || (declared && !declared->isSingleDecl()) ||
                       (binary && (binary->isLogicalOp() || binary->isCommaOp())));
    });
    if (!vote || is_conditional) return "";
    const std::string name = fresh_name("votes");
    const std::string own = text(span_of(vote->getArg(0)));
    const std::string predicate = callee_name(vote) == "__syncthreads_and"
                                      ? fmt::format("!({}) || ({})", all_of(guard), own)
                                      : fmt::format("{} && ({})", all_of(guard), own);
    edits_.replace(span_of(vote), name);
    divergence_.barriers.erase(vote->getEndLoc());
    return fmt::format("const int {} = {}({});", name, callee_name(vote), predicate);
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
        if (!guard.empty())
          result += fmt::format("\n{}if (!{}) return;", margin_of(statement), live_);
        break;
      }
      const Span own = extent_of(statement);
      std::string before = gap({done, own.begin}, statement);
      const size_t line_end = own.end < span.end ? end_of_comment(own.end) : own.end;
      const std::string comment = text({own.end, line_end});
      done = line_end;
      if (const std::string vote = guard.empty() ? "" : hoist_vote(statement, guard);
          !vote.empty()) {
        close_group();
        result += std::exchange(before, "\n" + margin_of(statement)) + vote;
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
        any_inside(statement, [&](const Stmt* part) { return causes_.contains(part); });
    if (after.empty() && !parts) return text(extent);

    std::string result = text({extent.begin, span_of(statement).begin});
    if (isa<CompoundStmt>(statement)) {
      result += block(statement, guard);
    } else if (const auto* choice = dyn_cast<IfStmt>(statement)) {
      result += branch(choice, guard);
    } else if (isa<ForStmt, WhileStmt, DoStmt>(statement)) {
      result += loop(statement, after);
    } else {
      throw Obstacle{statement, isa<SwitchStmt, CXXForRangeStmt>(statement)
                                    ? "has a barrier in a switch or a range-based loop"
                                    : "waits inside a call"};
    }
    // A return inside may have become a flag only because of a guard there.
    const auto returns = [](const Jump& jump) { return isa<ReturnStmt>(jump.statement); };
    guard = llvm::any_of(jumps_from(statement), returns) ? after + live_ : after;
    return result;
  }

  std::string branch(const IfStmt* statement, const Guard& guard) {
    const Stmt* first = statement->getThen();
    const Stmt* second = statement->getElse();
    if (statement->isConstexpr() ||
        (!differs(statement) && (guard.empty() || is_common(statement->getCond())))) {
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
    const Tokens& tokens = file_->tokens;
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
    const bool keeps_head =
        counted && !differs(statement) && !has(Stmt::BreakStmtClass) && has_common_count(counted);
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
  Edits edits_;
  const Stmt* body_;
  SourceFile* file_ = nullptr;
  llvm::DenseSet<const Stmt*> causes_;
  const Stmt* cause_ = nullptr;  // The first of the surest.
  Spread spread_ = Spread::Uniform;
  std::set<std::string> names_;
  std::vector<std::string> flags_;
  std::string live_;
  Loop loop_;
};

}  // namespace

void rewrite_barriers(Unit& unit, const Divergence& divergence) {
  if (divergence.barriers.empty()) return;
  // Lambdas before the functions around them.
  const auto functions = unit.written_functions();
  for (const FunctionDecl* function : llvm::reverse(functions)) {
    BarrierRewriter(unit, divergence, function).run();
  }
}

}  // namespace weft::port
