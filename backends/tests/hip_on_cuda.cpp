// For tests only: a HIP runtime that forwards to CUDA, so that the HIP backend can run the
// conformance suite on an NVIDIA card. It is compiled against AMD's own headers, so xpu's
// signatures and constants meet the real ones. docs/backends.md has the commands.

#define __HIP_PLATFORM_AMD__
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

static void* cuda_symbol(const char* name) {
    static void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    static void* compiler = dlopen(getenv("XPU_NVRTC") ?: "libnvrtc.so.13", RTLD_NOW);
    void* library = strncmp(name, "nvrtc", 5) == 0 ? compiler : driver;
    return library ? dlsym(library, name) : nullptr;
}

template <typename Status, typename... Arguments>
static Status forward(const char* name, Arguments... arguments) {
    auto function = reinterpret_cast<int (*)(Arguments...)>(cuda_symbol(name));
    return static_cast<Status>(function ? function(arguments...) : hipErrorNoDevice);
}

#define CUDA(name, ...) forward<hipError_t>(#name, ##__VA_ARGS__)
#define NVRTC(name, ...) forward<hiprtcResult>(#name, __VA_ARGS__)
#define HIP extern "C" hipError_t
#define HIPRTC extern "C" hiprtcResult

#if HIP_VERSION_MAJOR >= 7
#define CONST_FROM_7 const
#else
#define CONST_FROM_7
#endif

// Devices and contexts.

HIP hipInit(unsigned flags) { return CUDA(cuInit, flags); }
HIP hipGetDeviceCount(int* count) { return CUDA(cuDeviceGetCount, count); }
HIP hipDeviceGet(hipDevice_t* device, int index) { return CUDA(cuDeviceGet, device, index); }
HIP hipDeviceGetName(char* name, int length, hipDevice_t device) { return CUDA(cuDeviceGetName, name, length, device); }
HIP hipDeviceTotalMem(size_t* bytes, hipDevice_t device) { return CUDA(cuDeviceTotalMem_v2, bytes, device); }
HIP hipDeviceGetPCIBusId(char* address, int length, int device) { return CUDA(cuDeviceGetPCIBusId, address, length, device); }
HIP hipDevicePrimaryCtxRetain(hipCtx_t* context, hipDevice_t device) { return CUDA(cuDevicePrimaryCtxRetain, context, device); }
HIP hipDevicePrimaryCtxRelease(hipDevice_t device) { return CUDA(cuDevicePrimaryCtxRelease_v2, device); }
HIP hipCtxGetCurrent(hipCtx_t* context) { return CUDA(cuCtxGetCurrent, context); }
HIP hipCtxSetCurrent(hipCtx_t context) { return CUDA(cuCtxSetCurrent, context); }
HIP hipDeviceSynchronize() { return CUDA(cuCtxSynchronize); }

HIP hipRuntimeGetVersion(int* version) {
    *version = HIP_VERSION;
    return hipSuccess;
}

extern "C" const char* hipGetErrorString(hipError_t error) {
    const char* text = "no CUDA driver";
    (void)CUDA(cuGetErrorString, error, &text);
    return text;
}

HIP hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
    *properties = {};
    strcpy(properties->gcnArchName, "gfx1030:xnack-");
    return hipSuccess;
}

HIP hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
    auto ask = [&](int number) { return CUDA(cuDeviceGetAttribute, value, number, device); };
    switch (attribute) {
        case hipDeviceAttributeMaxThreadsPerBlock: return ask(1);
        case hipDeviceAttributeMaxGridDimX: return ask(5);
        case hipDeviceAttributeMaxGridDimY: return ask(6);
        case hipDeviceAttributeMaxGridDimZ: return ask(7);
        case hipDeviceAttributeMaxSharedMemoryPerBlock: return ask(8);
        case hipDeviceAttributeWarpSize: return ask(10);
        case hipDeviceAttributeClockRate: return ask(13);
        case hipDeviceAttributeMultiprocessorCount: return ask(16);
        case hipDeviceAttributeIntegrated: return ask(18);
        default: return hipErrorInvalidValue;
    }
}

// Memory.

HIP hipMemGetInfo(size_t* available, size_t* total) { return CUDA(cuMemGetInfo_v2, available, total); }
HIP hipMalloc(void** address, size_t bytes) { return CUDA(cuMemAlloc_v2, address, bytes); }
HIP hipFree(void* address) { return CUDA(cuMemFree_v2, address); }
HIP hipHostFree(void* address) { return CUDA(cuMemFreeHost, address); }
HIP hipIpcGetMemHandle(hipIpcMemHandle_t* handle, void* address) { return CUDA(cuIpcGetMemHandle, handle, address); }
HIP hipIpcOpenMemHandle(void** address, hipIpcMemHandle_t handle, unsigned flags) { return CUDA(cuIpcOpenMemHandle_v2, address, handle, flags); }
HIP hipIpcCloseMemHandle(void* address) { return CUDA(cuIpcCloseMemHandle, address); }
HIP hipMemcpyHtoDAsync(hipDeviceptr_t to, CONST_FROM_7 void* from, size_t bytes, hipStream_t stream) { return CUDA(cuMemcpyHtoDAsync_v2, to, from, bytes, stream); }
HIP hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) { return CUDA(cuMemcpyDtoHAsync_v2, to, from, bytes, stream); }
HIP hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) { return CUDA(cuMemcpyDtoDAsync_v2, to, from, bytes, stream); }
HIP hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count, hipStream_t stream) { return CUDA(cuMemsetD8Async, to, value, count, stream); }
HIP hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count, hipStream_t stream) { return CUDA(cuMemsetD16Async, to, value, count, stream); }
HIP hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) { return CUDA(cuMemsetD32Async, to, value, count, stream); }

HIP hipHostMalloc(void** address, size_t bytes, unsigned flags) {
    if (flags != (hipHostMallocPortable | hipHostMallocMapped)) return hipErrorInvalidValue;
    return CUDA(cuMemHostAlloc, address, bytes, 3);
}

HIP hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                     size_t height, hipMemcpyKind kind, hipStream_t stream) {
    const char* name = kind == hipMemcpyHostToDevice     ? "cuMemcpyHtoDAsync_v2"
                       : kind == hipMemcpyDeviceToHost   ? "cuMemcpyDtoHAsync_v2"
                       : kind == hipMemcpyDeviceToDevice ? "cuMemcpyDtoDAsync_v2"
                                                         : "an unexpected kind";
    hipError_t status = hipSuccess;
    for (size_t row = 0; row < height && status == hipSuccess; row++) {
        status = forward<hipError_t>(name, static_cast<char*>(to) + row * to_pitch,
                                     static_cast<const char*>(from) + row * from_pitch, width, stream);
    }
    return status;
}

// Streams, events and graphs.

HIP hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) { return CUDA(cuStreamCreate, stream, int(flags == hipStreamNonBlocking)); }
HIP hipStreamDestroy(hipStream_t stream) { return CUDA(cuStreamDestroy_v2, stream); }
HIP hipStreamSynchronize(hipStream_t stream) { return CUDA(cuStreamSynchronize, stream); }
HIP hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) { return CUDA(cuStreamWaitEvent, stream, event, flags); }
HIP hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) { return CUDA(cuEventCreate, event, flags); }
HIP hipEventDestroy(hipEvent_t event) { return CUDA(cuEventDestroy_v2, event); }
HIP hipEventRecord(hipEvent_t event, hipStream_t stream) { return CUDA(cuEventRecord, event, stream); }
HIP hipEventSynchronize(hipEvent_t event) { return CUDA(cuEventSynchronize, event); }
HIP hipEventQuery(hipEvent_t event) { return CUDA(cuEventQuery, event); }
HIP hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) { return CUDA(cuEventElapsedTime, milliseconds, start, end); }
HIP hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) { return CUDA(cuStreamEndCapture, stream, graph); }
HIP hipGraphDestroy(hipGraph_t graph) { return CUDA(cuGraphDestroy, graph); }
HIP hipGraphInstantiateWithFlags(hipGraphExec_t* instance, hipGraph_t graph, unsigned long long flags) { return CUDA(cuGraphInstantiateWithFlags, instance, graph, flags); }
HIP hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) { return CUDA(cuGraphLaunch, instance, stream); }
HIP hipGraphExecDestroy(hipGraphExec_t instance) { return CUDA(cuGraphExecDestroy, instance); }

HIP hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    if (mode != hipStreamCaptureModeRelaxed) return hipErrorInvalidValue;
    return CUDA(cuStreamBeginCapture_v2, stream, 2);
}

// Modules and launches.

HIP hipModuleLoadData(hipModule_t* module, const void* image) { return CUDA(cuModuleLoadData, module, image); }
HIP hipModuleUnload(hipModule_t module) { return CUDA(cuModuleUnload, module); }
HIP hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) { return CUDA(cuModuleGetFunction, function, module, name); }

HIP hipFuncGetAttribute(int* value, hipFunction_attribute attribute, hipFunction_t function) {
    if (attribute != HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) return hipErrorInvalidValue;
    return CUDA(cuFuncGetAttribute, value, 0, function);
}

HIP hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned width,
                          unsigned height, unsigned depth, unsigned shared_bytes,
                          hipStream_t stream, void** arguments, void** extra) {
    return CUDA(cuLaunchKernel, function, x, y, z, width, height, depth, shared_bytes, stream, arguments, extra);
}

static_assert(hipErrorOutOfMemory == 2 && hipErrorNotFound == 500 && hipErrorNotReady == 600,
              "statuses pass through unchanged");

// hipRTC, and the list of targets that guards it.

HIPRTC hiprtcCreateProgram(hiprtcProgram* program, const char* text, const char* name, int count, const char* CONST_FROM_7* headers, const char* CONST_FROM_7* names) { return NVRTC(nvrtcCreateProgram, program, text, name, count, headers, names); }
HIPRTC hiprtcDestroyProgram(hiprtcProgram* program) { return NVRTC(nvrtcDestroyProgram, program); }
HIPRTC hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) { return NVRTC(nvrtcGetProgramLogSize, program, size); }
HIPRTC hiprtcGetProgramLog(hiprtcProgram program, char* log) { return NVRTC(nvrtcGetProgramLog, program, log); }
HIPRTC hiprtcGetCodeSize(hiprtcProgram program, size_t* size) { return NVRTC(nvrtcGetCUBINSize, program, size); }
HIPRTC hiprtcGetCode(hiprtcProgram program, char* code) { return NVRTC(nvrtcGetCUBIN, program, code); }

HIPRTC hiprtcCompileProgram(hiprtcProgram program, int count, const char* CONST_FROM_7* options) {
    int major = 0, minor = 0;
    (void)CUDA(cuDeviceGetAttribute, &major, 75, 0);
    (void)CUDA(cuDeviceGetAttribute, &minor, 76, 0);
    std::string target = "--gpu-architecture=sm_" + std::to_string(major * 10 + minor);
    std::vector<const char*> translated;
    for (int index = 0; index < count; index++) {
        if (strcmp(options[index], "-O3") == 0) continue;
        translated.push_back(strstr(options[index], "=gfx1030") ? target.c_str() : options[index]);
    }
    return NVRTC(nvrtcCompileProgram, program, int(translated.size()), translated.data());
}

extern "C" int amd_comgr_get_isa_count(size_t* count) {
    *count = 1;
    return 0;
}

extern "C" int amd_comgr_get_isa_name(size_t, const char** name) {
    *name = "amdgcn-amd-amdhsa--gfx1030";
    return 0;
}
