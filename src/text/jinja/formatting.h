#pragma once

#include "text/jinja/builtin.h"

namespace weft::jinja {

// `pattern % values`, with the conversions s, r, d, i, x, X, o, e, f and g.
Text format_percent(const Text& pattern, const Value& values);

// `pattern.format(...)`. A field is {name!conversion:[[fill]align][+][0][width][.precision][type]}.
Text format_braces(const Text& pattern, const Arguments& arguments);

}  // namespace weft::jinja
