// A driver of CUDA 12.0 with one GPU, whose kernels do nothing. It has only the functions that products should call, and two more.
//
// VERSION and CAPABILITY are what it reports. The other three macros are what those calls return.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef VERSION_STATUS
#define VERSION_STATUS 0
#endif
#ifndef INIT_STATUS
#define INIT_STATUS 0
#endif
#ifndef LOAD_STATUS
#define LOAD_STATUS 0
#endif

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_DEVICE = 101 };
enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76, SHARED_BYTES = 97, MEMORY_POOLS = 115 };

#define SUCCEEDS(function) int function() { return 0; }
#define GIVES_A_HANDLE(function) int function(void** handle) { *handle = (void*)16; return 0; }

int cuDriverGetVersion(int* version) { *version = VERSION; return VERSION_STATUS; }
int cuInit() { return INIT_STATUS; }
int cuGetErrorName(int status, const char** name) {
  *name = status == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : NULL;
  return *name ? 0 : INVALID_VALUE;
}
int cuGetErrorString(int status, const char** explanation) {
  *explanation = status == OUT_OF_MEMORY ? "out of memory" : NULL;
  return *explanation ? 0 : INVALID_VALUE;
}

int cuDeviceGet(int* device, int ordinal) { *device = 0; return ordinal == 0 ? 0 : INVALID_DEVICE; }
int cuDeviceGetName(char* name) { strcpy(name, "Mock GPU"); return 0; }
int cuDeviceGetAttribute(int* value, int attribute) {
  switch (attribute) {
    case MULTIPROCESSORS: *value = 132; return 0;
    case MAJOR: *value = CAPABILITY / 10; return 0;
    case MINOR: *value = CAPABILITY % 10; return 0;
    case SHARED_BYTES: *value = CAPABILITY == 90 ? 232448 : 101376; return 0;
    // cudarc allocates by other calls where there are no pools.
    case MEMORY_POOLS: *value = CAPABILITY >= 90; return 0;
    default: return INVALID_VALUE;
  }
}

GIVES_A_HANDLE(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
GIVES_A_HANDLE(cuCtxGetCurrent)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuCtxDestroy_v2)

// It prints the target that an image names, or for a CUBIN from a real NVRTC the word ELF.
int cuModuleLoadData(void** module, const char* image) {
  const char* kind = image[0] == 0x7f ? "ELF\n" : strstr(image, ".target ") + strlen(".target ");
  printf("loaded %.*s\n", (int)strcspn(kind, "\n"), kind);
  *module = (void*)16;
  return LOAD_STATUS;
}
GIVES_A_HANDLE(cuModuleGetFunction)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuFuncSetAttribute)
int cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { *blocks = 1; return 0; }
int cuOccupancyMaxActiveClusters(int* clusters) { *clusters = 66; return 0; }
SUCCEEDS(cuTensorMapEncodeTiled)

// A created stream, or an event, holds a bit for each launch that it comes after. The driver's own streams share one.
typedef unsigned long long Launches;
static Launches all_launches, of_default_streams;
static int is_created(Launches* stream) { return (size_t)stream > 2; }
static Launches* before(Launches* stream) { return is_created(stream) ? stream : &of_default_streams; }

struct LaunchConfig { unsigned extents[6], shared_bytes; Launches* stream; };
int cuLaunchKernelEx(const struct LaunchConfig* config) {
  puts("launched");
  Launches launch = all_launches + 1;
  all_launches |= launch;
  *before(config->stream) |= launch;
  return 0;
}

int cuMemAlloc_v2(void** address, size_t bytes) { return posix_memalign(address, 256, bytes) ? OUT_OF_MEMORY : 0; }
int cuMemAllocAsync(void** address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }
int cuMemFree_v2(void* address) { free(address); return 0; }
int cuMemFreeAsync(void* address) { return cuMemFree_v2(address); }
int cuMemsetD8Async(void* address, unsigned char byte, size_t bytes) { memset(address, byte, bytes); return 0; }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes) { memcpy(to, from, bytes); return 0; }

int cuStreamSynchronize(Launches* stream) {
  if (is_created(stream)) puts(*stream == all_launches ? "awaited every launch" : "missed a launch");
  return 0;
}
int cuStreamWaitEvent(Launches* stream, Launches* event) { *before(stream) |= *event; return 0; }
int cuStreamIsCapturing(void* stream, unsigned* status) { *status = 0; return 0; }
SUCCEEDS(cuStreamDestroy_v2)
int cuEventCreate(Launches** event) { *event = calloc(1, sizeof(Launches)); return 0; }
int cuEventRecord(Launches* event, Launches* stream) { *event = *before(stream); return 0; }
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuEventDestroy_v2)
int cuEventElapsedTime(float* milliseconds) { *milliseconds = 1; return 0; }

// Only a program calls these, to make a stream.
SUCCEEDS(cuCtxSynchronize)
int cuStreamCreate(Launches** stream) { *stream = calloc(1, sizeof(Launches)); return 0; }
