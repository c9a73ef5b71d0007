/* Other people's leaks, for the programs that load libfabric. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* libfabric 1.17 leaks an fi_info for each endpoint and each connection that it accepts. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libfabric.so";
}
#endif
