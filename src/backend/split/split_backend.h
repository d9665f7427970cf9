#pragma once

#include <memory>

#include "backend/backend.h"

namespace weft::split {

// Runs a model that does not fit a GPU. Weights marked `keep_on_cpu` are loaded by `cpu`, and their
// look-ups and products run there. All else runs on `gpu`, which must outlive the result: it has
// every buffer and the whole cache, so attention keeps its speed and a page has one form.
std::unique_ptr<Backend> make_backend(Backend& gpu, std::unique_ptr<Backend> cpu);

}  // namespace weft::split
