#include "grammar/schema/number_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/error.h"

namespace weft {
namespace {

// A number is counted in units of its last decimal place.
using Units = __int128;

constexpr int kBoundedDecimals = 12;
constexpr size_t kMostDigitRules = 2500;

Units power_of_ten(int exponent) {
  Units power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

// The fewest units that keep to a lower bound, as a reader of JSON will compare them.
Units least_units(NumberDemands::Bound bound, int decimals) {
  const long double limit = decimals == 0 ? std::numeric_limits<int64_t>::max() : 1e18L - 1;
  const Units scale = power_of_ten(decimals);
  if (bound.value < -limit) return -static_cast<Units>(limit) * scale;
  if (bound.value > limit) return static_cast<Units>(limit) * scale + 1;
  if (decimals == 0) {
    return static_cast<Units>(bound.is_exclusive ? std::floor(bound.value) + 1
                                                 : std::ceil(bound.value));
  }
  auto least = static_cast<double>(bound.value);
  if (bound.is_exclusive || least < bound.value) least = std::nextafter(least, HUGE_VAL);
  const auto units = static_cast<Units>(std::round(least * static_cast<long double>(scale)));
  const double read_back = std::strtod(fmt::format("{}e-{}", units, decimals).c_str(), nullptr);
  return read_back < least ? units + 1 : units;
}

// Writes the multiples of a step in a range of magnitudes, a digit at a time.
class DigitWriter {
 public:
  DigitWriter(ebnf::Rules& rules, int decimals, int64_t step)
      : rules_(&rules), decimals_(decimals), step_(step) {}

  ebnf::Possible magnitudes(Units least, Units most) {
    std::vector<ebnf::Possible> lengths;
    for (int places = decimals_ + 1;; ++places) {
      const Units first = places == decimals_ + 1 ? 0 : power_of_ten(places - 1);
      if (first > most) return ebnf::choice(lengths);
      lengths.push_back(digits(places, std::max(least, first), most, 0));
    }
  }

 private:
  // The last `places` digits, whose value must be in [least, most] and leave `remainder`.
  ebnf::Possible digits(int places, Units least, Units most, int64_t remainder) {
    least = std::max<Units>(least, 0);
    most = std::min(most, power_of_ten(places) - 1);
    const Units first_match = least + ((remainder - least) % step_ + step_) % step_;
    if (first_match > most) return std::nullopt;
    if (places == 0) return ebnf::kEmpty;
    const auto key = std::tuple(places, least, most, remainder);
    if (const auto known = written_.find(key); known != written_.end()) return known->second;
    if (written_.size() > kMostDigitRules) {
      fail("multipleOf cannot be enforced over so wide a range; narrow minimum and maximum");
    }

    std::map<ebnf::Expression, CharSet> digits_before;
    for (char32_t digit = 0; digit <= 9; ++digit) {
      const Units value = digit * power_of_ten(places - 1);
      const auto left = static_cast<int64_t>(((remainder - value) % step_ + step_) % step_);
      if (const auto rest = digits(places - 1, least - value, most - value, left)) {
        digits_before[*rest] = digits_before[*rest] | CharSet('0' + digit, '0' + digit);
      }
    }
    std::vector<ebnf::Possible> options;
    if (places <= decimals_ && first_match == 0) options.emplace_back(ebnf::kEmpty);
    const ebnf::Expression point = ebnf::literal(places == decimals_ ? "." : "");
    for (const auto& [rest, set] : digits_before) {
      options.emplace_back(ebnf::sequence({point, ebnf::any_of(set), rest}));
    }
    return written_[key] = rules_->rule(*ebnf::choice(options));
  }

  ebnf::Rules* rules_;
  int decimals_;
  int64_t step_;
  std::map<std::tuple<int, Units, Units, int64_t>, ebnf::Expression> written_;
};

// As so many units of so many decimals.
std::pair<int64_t, int> decimal_step(double multiple) {
  for (int decimals = 0; decimals <= kBoundedDecimals; ++decimals) {
    const auto scale = static_cast<double>(power_of_ten(decimals));
    const double units = std::round(multiple * scale);
    if (units >= 1 && units < 1e15 && units / scale == multiple) {
      return {static_cast<int64_t>(units), decimals};
    }
  }
  fail("multipleOf is {}, but must be above 0 and have at most {} decimals", multiple,
       kBoundedDecimals);
}

}  // namespace

bool NumberDemands::admits(long double value) const {
  if (low.is_exclusive ? value <= low.value : value < low.value) return false;
  if (high.is_exclusive ? value >= high.value : value > high.value) return false;
  if (!multiple_of) return true;
  const long double quotient = value / *multiple_of;
  return std::abs(quotient - std::round(quotient)) < 1e-9;
}

ebnf::Possible write_number_rules(ebnf::Rules& rules, const NumberDemands& demands,
                                  bool is_integer) {
  if (std::isinf(demands.low.value) && std::isinf(demands.high.value) && !demands.multiple_of) {
    const ebnf::Expression whole = R"("-"? ("0" | [1-9] [0-9]{0,17}))";
    if (is_integer) return rules.rule(whole);
    return rules.rule(whole + R"( ("." [0-9]{1,20})? ([eE] [+-]? [0-9]{1,2})?)");
  }
  int64_t step = 1;
  int decimals = kBoundedDecimals;
  if (demands.multiple_of) std::tie(step, decimals) = decimal_step(*demands.multiple_of);
  if (is_integer) {
    step /= std::gcd(step, static_cast<int64_t>(power_of_ten(decimals)));
    decimals = 0;
  }
  const Units least = least_units(demands.low, decimals);
  const Units most = -least_units({-demands.high.value, demands.high.is_exclusive}, decimals);

  DigitWriter writer(rules, decimals, step);
  ebnf::Possible negative = writer.magnitudes(std::max<Units>(-most, 1), -least);
  if (negative) negative = ebnf::sequence({ebnf::literal("-"), *negative});
  const ebnf::Possible both = ebnf::choice({writer.magnitudes(least, most), negative});
  return both ? ebnf::Possible(rules.rule(*both)) : std::nullopt;
}

}  // namespace weft
