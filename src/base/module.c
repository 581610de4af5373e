#include "base/module.h"

#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

annvil_status module_load(const char *name, const char *package, const char *path,
                          const void **table, annvil_error *err) {
    static const char anchor = 0;
    Dl_info self;
    const char *library = dladdr(&anchor, &self) ? self.dli_fname : "";
    char file[PATH_MAX], symbol[64];
    snprintf(file, sizeof file, "%.*sannvil-modules-" ANNVIL_VERSION "/%s.so",
             (int)(path_name(library) - library), library, name);
    snprintf(symbol, sizeof symbol, "annvil_%s_module", name);
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    *table = handle ? dlsym(handle, symbol) : NULL;
    const annvil_status status =
        *table ? ANNVIL_OK
               : fail(err, ANNVIL_E_UNSUPPORTED,
                      "%s: needs annvil's %s module (%s); install %s and build annvil again", path,
                      name, dlerror(), package);
    if (handle)
        dlclose(handle);
    return status;
}
