// What the runtime API says about a device and about a kernel.
#pragma once

#include <cstddef>

enum cudaComputeMode {
  cudaComputeModeDefault,
  cudaComputeModeExclusive,
  cudaComputeModeProhibited,
  cudaComputeModeExclusiveProcess,
};

struct CUuuid_st {
  char bytes[16];
};
using cudaUUID_t = CUuuid_st;

// What the target cannot tell, or the runtime does not offer, is 0.
struct cudaDeviceProp {
  char name[256];
  cudaUUID_t uuid;
  int major, minor;
  int warpSize, multiProcessorCount, clockRate, memoryClockRate, memoryBusWidth, l2CacheSize;
  size_t totalGlobalMem, totalConstMem, memPitch;
  size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
  size_t reservedSharedMemPerBlock;
  int regsPerBlock, regsPerMultiprocessor;
  int maxThreadsPerBlock, maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
  int maxThreadsDim[3], maxGridSize[3];
  int computeMode, integrated, unifiedAddressing, canMapHostMemory, hostRegisterSupported;
  int managedMemory, concurrentManagedAccess, pageableMemoryAccess, hostNativeAtomicSupported;
  int pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost;
  int canUseHostPointerForRegisteredMem, singleToDoublePrecisionPerfRatio;
  int concurrentKernels, deviceOverlap, asyncEngineCount, memoryPoolsSupported;
  int streamPrioritiesSupported, cooperativeLaunch, clusterLaunch, computePreemptionSupported;
  int kernelExecTimeoutEnabled, ECCEnabled, tccDriver, isMultiGpuBoard, multiGpuBoardGroupID;
  int globalL1CacheSupported, localL1CacheSupported;
  int persistingL2CacheMaxSize, accessPolicyMaxWindowSize;
  int pciBusID, pciDeviceID, pciDomainID;
  size_t textureAlignment, texturePitchAlignment, surfaceAlignment;
  int maxTexture1D, maxTexture2D[2], maxTexture3D[3];
  int maxTexture1DLayered[2], maxTexture2DLayered[3];
};

struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
  int maxDynamicSharedSizeBytes, preferredShmemCarveout;
};

#define WEFT_PORT_ATTRIBUTES(X)                                                                \
  X(cudaDevAttrMaxThreadsPerBlock, maxThreadsPerBlock)                                         \
  X(cudaDevAttrMaxBlockDimX, maxThreadsDim[0])                                                 \
  X(cudaDevAttrMaxBlockDimY, maxThreadsDim[1])                                                 \
  X(cudaDevAttrMaxBlockDimZ, maxThreadsDim[2])                                                 \
  X(cudaDevAttrMaxGridDimX, maxGridSize[0])                                                    \
  X(cudaDevAttrMaxGridDimY, maxGridSize[1])                                                    \
  X(cudaDevAttrMaxGridDimZ, maxGridSize[2])                                                    \
  X(cudaDevAttrMaxSharedMemoryPerBlock, sharedMemPerBlock)                                     \
  X(cudaDevAttrMaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin)                           \
  X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor)                   \
  X(cudaDevAttrReservedSharedMemoryPerBlock, reservedSharedMemPerBlock)                        \
  X(cudaDevAttrTotalConstantMemory, totalConstMem)                                             \
  X(cudaDevAttrWarpSize, warpSize)                                                             \
  X(cudaDevAttrMaxPitch, memPitch)                                                             \
  X(cudaDevAttrMaxRegistersPerBlock, regsPerBlock)                                             \
  X(cudaDevAttrMaxRegistersPerMultiprocessor, regsPerMultiprocessor)                           \
  X(cudaDevAttrClockRate, clockRate)                                                           \
  X(cudaDevAttrMemoryClockRate, memoryClockRate)                                               \
  X(cudaDevAttrGlobalMemoryBusWidth, memoryBusWidth)                                           \
  X(cudaDevAttrL2CacheSize, l2CacheSize)                                                       \
  X(cudaDevAttrMaxPersistingL2CacheSize, persistingL2CacheMaxSize)                             \
  X(cudaDevAttrMultiProcessorCount, multiProcessorCount)                                       \
  X(cudaDevAttrMaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor)                       \
  X(cudaDevAttrMaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor)                         \
  X(cudaDevAttrComputeCapabilityMajor, major)                                                  \
  X(cudaDevAttrComputeCapabilityMinor, minor)                                                  \
  X(cudaDevAttrComputeMode, computeMode)                                                       \
  X(cudaDevAttrIntegrated, integrated)                                                         \
  X(cudaDevAttrUnifiedAddressing, unifiedAddressing)                                           \
  X(cudaDevAttrCanMapHostMemory, canMapHostMemory)                                             \
  X(cudaDevAttrHostRegisterSupported, hostRegisterSupported)                                   \
  X(cudaDevAttrManagedMemory, managedMemory)                                                   \
  X(cudaDevAttrConcurrentManagedAccess, concurrentManagedAccess)                               \
  X(cudaDevAttrPageableMemoryAccess, pageableMemoryAccess)                                     \
  X(cudaDevAttrHostNativeAtomicSupported, hostNativeAtomicSupported)                           \
  X(cudaDevAttrConcurrentKernels, concurrentKernels)                                           \
  X(cudaDevAttrGpuOverlap, deviceOverlap)                                                      \
  X(cudaDevAttrAsyncEngineCount, asyncEngineCount)                                             \
  X(cudaDevAttrMemoryPoolsSupported, memoryPoolsSupported)                                     \
  X(cudaDevAttrStreamPrioritiesSupported, streamPrioritiesSupported)                           \
  X(cudaDevAttrCooperativeLaunch, cooperativeLaunch)                                           \
  X(cudaDevAttrClusterLaunch, clusterLaunch)                                                   \
  X(cudaDevAttrKernelExecTimeout, kernelExecTimeoutEnabled)                                    \
  X(cudaDevAttrEccEnabled, ECCEnabled)                                                         \
  X(cudaDevAttrTextureAlignment, textureAlignment)                                             \
  X(cudaDevAttrPageableMemoryAccessUsesHostPageTables, pageableMemoryAccessUsesHostPageTables) \
  X(cudaDevAttrDirectManagedMemAccessFromHost, directManagedMemAccessFromHost)                 \
  X(cudaDevAttrCanUseHostPointerForRegisteredMem, canUseHostPointerForRegisteredMem)           \
  X(cudaDevAttrSingleToDoublePrecisionPerfRatio, singleToDoublePrecisionPerfRatio)             \
  X(cudaDevAttrComputePreemptionSupported, computePreemptionSupported)                         \
  X(cudaDevAttrGlobalL1CacheSupported, globalL1CacheSupported)                                 \
  X(cudaDevAttrLocalL1CacheSupported, localL1CacheSupported)                                   \
  X(cudaDevAttrIsMultiGpuBoard, isMultiGpuBoard)                                               \
  X(cudaDevAttrMultiGpuBoardGroupID, multiGpuBoardGroupID)                                     \
  X(cudaDevAttrTccDriver, tccDriver)                                                           \
  X(cudaDevAttrMaxAccessPolicyWindowSize, accessPolicyMaxWindowSize)                           \
  X(cudaDevAttrPciBusId, pciBusID)                                                             \
  X(cudaDevAttrPciDeviceId, pciDeviceID)                                                       \
  X(cudaDevAttrPciDomainId, pciDomainID)

enum cudaDeviceAttr {
#define WEFT_PORT_ATTRIBUTE(name, field) name,
  WEFT_PORT_ATTRIBUTES(WEFT_PORT_ATTRIBUTE)
#undef WEFT_PORT_ATTRIBUTE
};
