#pragma once

namespace weft {

// How a feed-forward block joins its gate g and its up projection u.
struct Gating {
  enum class Kind {
    Silu,         // g * sigmoid(g) * u
    GeluTanh,     // gelu(g) * u, in the tanh form
    ClampedSilu,  // g * sigmoid(alpha * g) * (u + 1), with g <= limit and |u| <= limit
  };
  Kind kind = Kind::Silu;
  float alpha = 1;
  float limit = 0;
};

}  // namespace weft
