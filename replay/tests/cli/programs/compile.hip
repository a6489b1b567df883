// Compiles a kernel with hiprtc, and passes its own arguments on as options.
#include <hip/hiprtc.h>
#include <hip/hip_runtime_api.h>

int main(int argc, const char** argv) {
  const char* header = "typedef int64_t wide;";
  const char* name = "wide.h";
  const char* source = "#include \"wide.h\"\ntemplate <int N> __global__ void set(wide* to) { *to = N; }";
  const char* lowered = nullptr;
  hiprtcProgram program;
  return hipInit(0) || hiprtcCreateProgram(&program, source, "set.hip", 1, &header, &name) ||
         hiprtcAddNameExpression(program, "set<3>") || hiprtcCompileProgram(program, argc - 1, argv + 1) ||
         hiprtcGetLoweredName(program, "set<3>", &lowered) || hiprtcDestroyProgram(&program);
}
