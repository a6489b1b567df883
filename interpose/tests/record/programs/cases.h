// Lets a program hold several cases, of which its first argument names one.

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#define REQUIRE(condition)                                      \
  if (!(condition)) {                                           \
    std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
    std::exit(1);                                               \
  }
#define OK(call) REQUIRE((call) == hipSuccess)

static std::map<std::string, void (*)()> cases;
static char** arguments;

#define CASE(name)                                                  \
  static void name##_case();                                        \
  static const auto name##_entry = cases.emplace(#name, name##_case); \
  static void name##_case()

int main(int, char** argv) {
  arguments = argv;
  cases.at(argv[1])();
}
