#pragma once

#include <memory>

#include "backend/gpu/device.h"

// Runs the GPU kernels on the CPU, to find their faults where there is no GPU.
//
// The kernels are compiled as C++, with include/ in place of backend/gpu/cuda. A block's threads
// are fibers. Whatever the hardware leaves open is settled in the least helpful way: memory starts
// as NaN, copies arrive and queued work runs only when something waits for them, and a warp runs as
// far as it can before the next one starts. A fault throws Error, with the kernel's name; a stray
// or misaligned access prints the name and ends the process.
namespace weft::gpu::emulator {

// Matrix units need a width of 32.
DeviceInfo describe_device(int warp_width, MatrixUnits units);

std::shared_ptr<Device> make_device(const DeviceInfo& info);

}  // namespace weft::gpu::emulator
