#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// OpenCL's C interface, with ownership and errors.
namespace weft::opencl {

// Throws Error unless `status` is success.
void check(cl_int status, std::string_view doing);

template <auto Release>
struct Releaser {
  void operator()(auto* object) const { Release(object); }
};
template <class Object, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, Releaser<Release>>;

using OwnedProgram = Owned<cl_program, clReleaseProgram>;
using OwnedKernel = Owned<cl_kernel, clReleaseKernel>;
using OwnedEvent = Owned<cl_event, clReleaseEvent>;

// The answer of a clGet...Info function, or nothing if it does not know the question.
template <class T>
std::vector<T> list_from(auto query, auto... question) {
  size_t bytes = 0;
  if (query(question..., 0, nullptr, &bytes) != CL_SUCCESS) return {};
  std::vector<T> values(bytes / sizeof(T));
  if (query(question..., values.size() * sizeof(T), values.data(), nullptr) != CL_SUCCESS)
    return {};
  return values;
}

template <class T>
T value_from(auto query, auto... question) {
  const std::vector<T> values = list_from<T>(query, question...);
  return values.empty() ? T{} : values[0];
}

std::string text_from(auto query, auto... question) {
  const std::vector<char> letters = list_from<char>(query, question...);
  std::string text(letters.begin(), letters.end());
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

void* extension_address(cl_platform_id platform, const char* name);

}  // namespace weft::opencl

#define WEFT_CL_EXTENSION(platform, name) \
  reinterpret_cast<name##_fn>(::weft::opencl::extension_address(platform, #name))
