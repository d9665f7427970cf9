#include "cuda/runtime.h"

#include <algorithm>
#include <set>
#include <span>
#include <unordered_set>
#include <vector>

#include "cuda/tokens.h"

namespace weft::port {
namespace {

// Every name that the runtime spells, or that its macros can paste together.
class Vocabulary {
 public:
  explicit Vocabulary(std::string_view folder_left_out) {
    for (const auto& [path, text] : runtime_files()) {
      if (path.ends_with(".h") && !path.starts_with(folder_left_out)) read(Tokens(text));
    }
  }

  bool has(std::string_view name) const {
    return words_.contains(name) ||
           std::ranges::any_of(pastes_, [&](const Paste& paste) { return matches(paste, name); });
  }

 private:
  // An empty piece is a macro's parameter.
  using Paste = std::vector<std::string_view>;

  void read(const Tokens& tokens) {
    std::set<std::string_view> parameters;
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (tokens.starts_directive(at)) {
        parameters.clear();
        const size_t close = tokens[at + 3] == "(" ? tokens.partner(at + 3) : Tokens::kNone;
        for (size_t i = at + 4; close != Tokens::kNone && i < close; ++i) {
          parameters.insert(tokens[i].text);
        }
      }
      words_.insert(tokens[at].text);
      if (tokens[at + 1] != "##" || tokens[at - 1] == "##") continue;
      Paste paste;
      for (size_t i = at; i == at || tokens[i - 1] == "##"; i += 2) {
        paste.push_back(parameters.contains(tokens[i].text) ? "" : tokens[i].text);
      }
      pastes_.insert(paste);
    }
  }

  bool matches(std::span<const std::string_view> paste, std::string_view name) const {
    if (paste.empty()) return name.empty();
    if (!paste[0].empty()) {
      return name.starts_with(paste[0]) && matches(paste.subspan(1), name.substr(paste[0].size()));
    }
    for (size_t length = 0; length <= name.size(); ++length) {
      const bool is_argument = length == 0 || words_.contains(name.substr(0, length));
      if (is_argument && matches(paste.subspan(1), name.substr(length))) return true;
    }
    return false;
  }

  std::unordered_set<std::string_view> words_;
  std::set<Paste> pastes_;
};

}  // namespace

bool runtime_defines(Target target, std::string_view name) {
  if (target == Target::Hip) {
    static const Vocabulary hip("weft_port/sycl/");
    // HIP has CUDA's keywords.
    if (!name.ends_with("__")) return hip.has(name);
  }
  static const Vocabulary sycl("weft_port/hip/");
  return sycl.has(name);
}

std::string runtime_header_for(std::string_view cuda_header) {
  std::string twin = "weft_port/" + std::string(cuda_header);
  if (runtime_files().contains(twin)) return twin;
  constexpr std::string_view kCore =
      " builtin_types.h common_functions.h cuda_profiler_api.h cuda_runtime.h cuda_runtime_api.h"
      " cuda_device_runtime_api.h device_atomic_functions.h device_functions.h"
      " device_launch_parameters.h device_types.h driver_functions.h driver_types.h"
      " host_defines.h math_constants.h math_functions.h sm_20_atomic_functions.h"
      " sm_20_intrinsics.h sm_30_intrinsics.h sm_32_atomic_functions.h sm_32_intrinsics.h"
      " sm_35_intrinsics.h sm_60_atomic_functions.h sm_61_intrinsics.h vector_functions.h"
      " vector_types.h ";
  const bool is_core = kCore.find(" " + std::string(cuda_header) + " ") != kCore.npos;
  return is_core ? "weft_port/cuda.h" : "";
}

}  // namespace weft::port
