// An NVRTC of version MAJOR.MINOR.PATCH, whose code says only what it was compiled for and by.
//
// With NO_BUILTINS it fails as NVRTC does without that library.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_OPTION = 5, BUILTIN_OPERATION_FAILURE = 7 };

#if MAJOR >= 13
static const int CAPABILITIES[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
#else
static const int CAPABILITIES[] = {70, 75, 80, 86, 87, 89, 90};
#endif

typedef struct {
  char code[200];
  const char* log;
} Program;

int nvrtcVersion(int* major, int* minor) { *major = MAJOR; *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = sizeof CAPABILITIES / sizeof(int); return 0; }
int nvrtcGetSupportedArchs(int* list) { memcpy(list, CAPABILITIES, sizeof CAPABILITIES); return 0; }
int nvrtcCreateProgram(Program** program) { *program = calloc(1, sizeof(Program)); return 0; }
int nvrtcDestroyProgram(Program** program) { free(*program); return 0; }

int nvrtcCompileProgram(Program* program, int count, const char** options) {
#ifdef NO_BUILTINS
  program->log = "nvrtc: error: failed to open libnvrtc-builtins.so";
  return BUILTIN_OPERATION_FAILURE;
#endif
  program->log = "";
  for (int i = 0; i < count; ++i) {
    if (strcmp(options[i], "--no-cache") == 0 && MAJOR == 12 && MINOR < 9) return INVALID_OPTION;
  }
  sprintf(program->code, "//\n// Cuda compilation tools, V%d.%d.%d\n\n.target %s from %d.%d\n", MAJOR, MINOR, PATCH,
          strchr(options[0], '=') + 1, MAJOR, MINOR);
  return 0;
}

int nvrtcGetProgramLogSize(Program* program, size_t* size) { *size = strlen(program->log) + 1; return 0; }
int nvrtcGetProgramLog(Program* program, char* log) { strcpy(log, program->log); return 0; }
int nvrtcGetPTXSize(Program* program, size_t* size) { *size = strlen(program->code) + 1; return 0; }
int nvrtcGetPTX(Program* program, char* ptx) { strcpy(ptx, program->code); return 0; }
// There is no CUBIN for a virtual architecture.
int nvrtcGetCUBINSize(Program* program, size_t* size) {
  *size = strstr(program->code, "compute_") ? 0 : strlen(program->code) + 1;
  return 0;
}
int nvrtcGetCUBIN(Program* program, char* cubin) { if (!strstr(program->code, "compute_")) strcpy(cubin, program->code); return 0; }
