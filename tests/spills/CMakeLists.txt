# The kernels' one compilation also leaves the reports that this test reads.
target_compile_options(weft_gpu_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=-v>)
set_property(TARGET weft_gpu_cuda PROPERTY CUDA_COMPILER_LAUNCHER
             ${CMAKE_CURRENT_SOURCE_DIR}/keep_report.sh ${CMAKE_CUDA_COMPILER_LAUNCHER})

add_test(NAME gpu_spills
         COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/check.py "${CMAKE_CUDA_ARCHITECTURES}"
                 "$<TARGET_OBJECTS:weft_gpu_cuda>")
