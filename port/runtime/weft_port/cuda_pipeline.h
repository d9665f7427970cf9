// Of this header, the runtime has the primitives and not the classes.
#pragma once

#include "cuda_pipeline_primitives.h"
