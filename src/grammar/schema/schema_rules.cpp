#include "grammar/schema/schema_rules.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/error.h"
#include "grammar/regex/parse_regex.h"
#include "grammar/schema/one_of.h"

namespace weft {
namespace {

using ebnf::both;
using ebnf::Expression;
using ebnf::kUnbounded;
using ebnf::Possible;

int one_fewer(int count) { return count == kUnbounded ? count : std::max(count - 1, 0); }

class SchemaWriter {
 public:
  SchemaWriter(ebnf::Rules& rules, const SchemaDocument& document)
      : rules_(&rules), document_(&document) {}

  Possible value(const Demands& demands, const Notation& notation,
                 unsigned types = json_type::kAll) {
    const auto [place, is_new] = written_.try_emplace({demands.identity(), notation.kind(), types});
    Written& written = place->second;
    if (!is_new) {
      if (written.is_open && !written.name) written.name = rules_->reserve();
      return written.name;
    }
    const Possible body = demands.is_strict() ? alternatives(demands, notation, types)
                                              : best_effort(demands, notation, types);
    written.is_open = false;
    if (written.name) {
      if (!body) fail("no value fits a part of the schema that refers to itself");
      rules_->define(*written.name, *body);
    } else if (body) {
      written.name = rules_->rule(*body);
    }
    return written.name;
  }

 private:
  struct Written {
    Possible name;
    bool is_open = true;  // If it is met again now, the schema is recursive.
  };

  // For a tool that is not strict: what cannot be written is left free, but for its type.
  Possible best_effort(const Demands& demands, const Notation& notation, unsigned types) {
    unsigned intended = types;
    try {
      if (types & demands.intended_types()) intended &= demands.intended_types();
      return alternatives(demands, notation, types);
    } catch (const Error&) {
      return alternatives(Demands(*document_), notation, intended);
    }
  }

  Possible alternatives(const Demands& demands, const Notation& notation, unsigned types) {
    std::vector<Possible> options;
    if (const auto open = demands.undecided()) {
      if (open->is_exclusive && demands.is_strict()) check_only_one_fits(demands, *open);
      for (const Demands& one : demands.decide(*open))
        options.push_back(value(one, notation, types));
    } else if (const auto values = demands.values()) {
      for (const Json* one : *values) {
        if (types & json_type::of(*one)) options.emplace_back(notation.constant(*one));
      }
    } else {
      const unsigned intended = types & demands.intended_types();
      return by_type(demands, notation, intended ? intended : types & demands.allowed_types());
    }
    return ebnf::choice(options);
  }

  Possible by_type(const Demands& demands, const Notation& notation, unsigned types) {
    std::vector<Possible> options;
    if (types & json_type::kNull) options.emplace_back(ebnf::literal("null"));
    if (types & json_type::kBoolean) options.emplace_back(R"(("true" | "false"))");
    if (types & json_type::kInteger) {
      const bool is_integer = (types & json_type::kFraction) == 0;
      options.push_back(write_number_rules(*rules_, demands.number(), is_integer));
    }
    if (types & json_type::kArray) options.push_back(list(demands, notation));
    if (types & json_type::kObject) {
      options.push_back(demands.is_map() ? map(demands, notation) : record(demands, notation));
    }
    Possible other = ebnf::choice(options);
    if (other) other = notation.closed(*other);
    if ((types & json_type::kString) == 0) return other;
    return ebnf::choice(
        {other, notation.string(demands.string_pattern(), demands.string_length())});
  }

  // Members that each follow a separator.
  static Possible further(const Possible& member, const Expression& separator, LengthRange count) {
    if (!member) return count.least == 0 ? Possible(ebnf::kEmpty) : std::nullopt;
    return ebnf::repeat(ebnf::sequence({separator, *member}), count.least, count.most);
  }

  static Possible enclosed(const Possible& members, const Notation::Punctuation& marks,
                           bool may_be_empty) {
    return ebnf::choice({both(both(marks.open, members), marks.close),
                         may_be_empty ? Possible(marks.empty) : std::nullopt});
  }

  Possible list(const Demands& demands, const Notation& notation) {
    const Notation::Punctuation marks = notation.brackets('[', ']');
    const auto [least, most] = demands.item_count();
    if (least > most) return std::nullopt;
    const auto item = [&](int place) { return value(demands.item(place), notation.inner()); };
    const int firsts = std::min(std::max(static_cast<int>(demands.tuple_size()), 1), most);
    const LengthRange others{std::max(least - firsts, 0),
                             most == kUnbounded ? most : most - firsts};
    Possible rest = further(others.most > 0 ? item(firsts) : std::nullopt, marks.separator, others);
    for (int place = firsts - 1; place > 0; --place) {
      rest = ebnf::choice({both(both(marks.separator, item(place)), rest),
                           place >= least ? Possible(ebnf::kEmpty) : std::nullopt});
      if (rest) rest = rules_->rule(*rest);
    }
    return enclosed(most > 0 ? both(item(0), rest) : std::nullopt, marks, least == 0);
  }

  // An object with the properties that the schema names, in one order.
  Possible record(const Demands& demands, const Notation& notation) {
    const Notation::Punctuation marks = notation.brackets('{', '}');
    const std::set<std::string> required = demands.required();
    std::vector<std::string> names = demands.property_names();
    // Gemma's template sorts them, so that is the order which the model has learnt.
    if (notation.kind() == Notation::Kind::Gemma) std::ranges::sort(names);
    const auto [least, most] = demands.property_count();
    if (least > std::ssize(names)) fail("minProperties is more than the properties that are named");
    const bool has_most = most < std::ssize(names);

    // What may follow when so many members have been written. Counts stop where they cease to
    // matter. With none written, it is the objects that are not empty.
    const int top = has_most ? most : std::max(least, 1);
    std::vector<Possible> rests(top + 1);
    for (int count = std::max(least, 1); count <= top; ++count) rests[count] = marks.close;
    for (auto name = names.rbegin(); name != names.rend(); ++name) {
      Possible member = both(key(demands.key(), *name, notation),
                             value(demands.property(*name), notation.inner()));
      if (member) member = rules_->rule(*member);
      for (int count = 0; count <= top; ++count) {
        const Possible next =
            count < top || !has_most ? rests[std::min(count + 1, top)] : Possible();
        const Possible with = both(both(count > 0 ? marks.separator : ebnf::kEmpty, member), next);
        const Possible rest = required.contains(*name) ? with : ebnf::choice({with, rests[count]});
        rests[count] = rest ? Possible(rules_->rule(*rest)) : std::nullopt;
      }
    }
    const bool may_be_empty = required.empty() && least == 0;
    return ebnf::choice({both(marks.open, rests[0]), may_be_empty ? marks.empty : Possible()});
  }

  static bool admits_name(const Demands& keys, const std::string& name) {
    const auto open = keys.undecided();
    if (!open) return keys.admits(Json(name));
    const auto fitting = std::ranges::count_if(
        keys.decide(*open), [&](const Demands& one) { return admits_name(one, name); });
    return open->is_exclusive ? fitting == 1 : fitting > 0;
  }

  static Possible key(const Demands& keys, const std::string& name, const Notation& notation) {
    return admits_name(keys, name) ? Possible(notation.key(name)) : std::nullopt;
  }

  static Possible keys_matching(const Demands& keys, const Regex& pattern,
                                const Notation& notation) {
    std::vector<Possible> options;
    if (const auto open = keys.undecided()) {
      if (open->is_exclusive && keys.is_strict()) check_only_one_fits(keys, *open);
      for (const Demands& one : keys.decide(*open)) {
        options.push_back(keys_matching(one, pattern, notation));
      }
    } else if (const auto names = keys.values()) {
      for (const Json* name : *names) {
        if (!name->is_string() || !pattern.matches(name->get<std::string>())) continue;
        options.emplace_back(notation.key(name->get<std::string>()));
      }
    } else if (keys.allowed_types() & json_type::kString) {
      return notation.key(Regex::all_of({pattern, keys.string_pattern()}), keys.string_length());
    }
    return ebnf::choice(options);
  }

  // An object whose names the model chooses. Each matches just one of patternProperties, if any.
  Possible map(const Demands& demands, const Notation& notation) {
    const auto [least, most] = demands.property_count();
    if (least > most) return std::nullopt;
    if (least > 1) fail("minProperties above 1 cannot be enforced, since names could repeat");
    const std::set<std::string> patterns = demands.name_patterns();
    std::vector<std::optional<std::string>> kinds(patterns.begin(), patterns.end());
    if (kinds.empty() || demands.mentions("additionalProperties")) kinds.emplace_back();

    std::vector<Possible> members;
    for (const std::optional<std::string>& kind : kinds) {
      const Possible entry = value(demands.property_matching(kind), notation.inner());
      if (!entry) continue;
      std::vector<Regex> conditions;
      for (const std::string& pattern : patterns) {
        const Regex regex = parse_regex(pattern, RegexMatch::Anywhere);
        conditions.push_back(pattern == kind ? regex : Regex::other_than(regex));
      }
      members.push_back(
          both(keys_matching(demands.key(), Regex::all_of(conditions), notation), entry));
    }
    Possible member = most > 0 ? ebnf::choice(members) : std::nullopt;
    if (member) member = rules_->rule(*member);
    const Notation::Punctuation marks = notation.brackets('{', '}');
    return enclosed(both(member, further(member, marks.separator, {0, one_fewer(most)})), marks,
                    least == 0);
  }

  ebnf::Rules* rules_;
  const SchemaDocument* document_;
  std::map<std::tuple<std::vector<const Json*>, Notation::Kind, unsigned>, Written> written_;
};

}  // namespace

Expression write_schema_rules(ebnf::Rules& rules, const SchemaDocument& document,
                              Notation::Kind notation, unsigned types) {
  const Possible whole =
      SchemaWriter(rules, document).value(Demands::of_root(document), {rules, notation}, types);
  if (!whole) fail("no {} fits the schema", types == json_type::kObject ? "object" : "value");
  return *whole;
}

}  // namespace weft
