#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/gpu/device.h"

namespace weft::gpu {

std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device,
                                      const BackendOptions& options);

}  // namespace weft::gpu
