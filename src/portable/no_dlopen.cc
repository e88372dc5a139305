// The static programs are linked with these in place of the C library's. Its own dlopen would load a driver that was
// built against the machine's C library, which a static program does not have, and could crash.
extern "C" {

void* __wrap_dlopen(const char* /*path*/, int /*flags*/) { return nullptr; }
const char* __wrap_dlerror() { return "this is a static program, which loads no libraries"; }
}
