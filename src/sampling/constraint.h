#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "weft/types.h"

namespace weft {

// Says which tokens may come next in one reply. It is called inside a step, so it never throws: one
// that cannot go on allows nothing, and says why.
class Constraint {
 public:
  virtual ~Constraint() = default;

  // At the same point of the reply.
  virtual std::unique_ptr<Constraint> clone() const = 0;

  // Moves past a token. False, with nothing done, if it is not allowed. An end token is allowed
  // where the reply may end, and nothing is allowed after it.
  virtual bool accept(TokenId token) = 0;
  // Takes back the last tokens that were accepted.
  virtual void rewind(int tokens) = 0;

  // Writes a bit for each token of the model's vocabulary, set if it is allowed next. False if all
  // are, and then `mask` may hold anything.
  virtual bool fill(std::span<uint32_t> mask) = 0;

  // Empty unless it has given up.
  virtual std::string failure() const { return {}; }
};

}  // namespace weft
