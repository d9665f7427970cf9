#pragma once

#include "backend/gpu/resources.h"

// The operations that only move or mix rows.
namespace weft::gpu {

void add_rows(Device& device, const op::Add& op);
void keep_output_rows(Device& device, const StepView& step, const op::KeepOutputRows& op);

}  // namespace weft::gpu
