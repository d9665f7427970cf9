#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Where the time of some steps went, and how near that is to what the device can do.
namespace weft {

// Measured with all threads. A multiplication and its addition are two operations.
struct Ceilings {
  double bytes_per_second = 0;
  double int8_per_second = 0;
  double bf16_per_second = 0;
  double f32_per_second = 0;
};

// All the calls of one kind and shape of operation.
struct ProfiledOperation {
  std::string name;
  int64_t calls = 0;
  int64_t tasks = 0;
  double seconds = 0;
  double serial_seconds = 0;  // With work for one thread only.
  // The least that it needs: weights, K and V that it reads, and products. Other work is left out.
  double bytes = 0;
  double operations = 0;
  double least_seconds = 0;  // Each call at whichever ceiling it meets first.
};

struct Profile {
  Ceilings ceilings;
  std::vector<ProfiledOperation> operations;  // In the order of their first calls.
};

}  // namespace weft
