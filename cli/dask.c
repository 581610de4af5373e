/* truth --dask: hands the job to the Python package, which holds the Dask driver. */
#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_OPTIONS 32

/* The current folder is left off the path, where a checkout of annvil would shadow the package. */
static const char program[] =
    "import importlib.util, sys\n"
    "sys.path[:] = filter(None, sys.path)\n"
    "if not importlib.util.find_spec('annvil'):\n"
    "    print('annvil: --dask needs the annvil package in', sys.executable, 'and on the "
    "workers;'\n"
    "          ' install it with pip, or name another Python with --python', file=sys.stderr)\n"
    "    sys.exit(3)\n"
    "from annvil.cluster import main\n"
    "sys.exit(main())";

int truth_on_dask(const arguments *args) {
    const char *const *values = args->values;
    const char *python = values[OPT_PYTHON] ? values[OPT_PYTHON] : getenv("ANNVIL_PYTHON");
    char k[24], memory[24];
    snprintf(k, sizeof k, "%u", args->ks[0]);
    snprintf(memory, sizeof memory, "%" PRIu64, args->memory_bytes);
    const char *const named[][2] = {{"address", values[OPT_DASK]},
                                    {"corpus", args->operands[0]},
                                    {"queries", args->operands[1]},
                                    {"k", k},
                                    {"metric", values[OPT_METRIC]},
                                    {"output", values[OPT_OUTPUT]},
                                    {"shards", values[OPT_SHARDS]},
                                    {"threads", values[OPT_THREADS]},
                                    {"memory_bytes", memory},
                                    {"first_rows", values[OPT_FIRST]},
                                    {"column", values[OPT_COLUMN]},
                                    {"id_column", values[OPT_ID_COLUMN]},
                                    {"query_column", values[OPT_QUERY_COLUMN]},
                                    {"query_id_column", values[OPT_QUERY_ID_COLUMN]},
                                    {"where", values[OPT_WHERE]},
                                    {"label", values[OPT_LABEL]},
                                    {"attributes", values[OPT_ATTRIBUTES]},
                                    {"query_attributes", values[OPT_QUERY_ATTRIBUTES]},
                                    {"tags", values[OPT_TAGS]},
                                    {"query_tags", values[OPT_QUERY_TAGS]},
                                    {"quiet", values[OPT_QUIET]}};
    const char *words[2 * MAX_OPTIONS] = {python && *python ? python : "python3", "-c", program};
    size_t count = 3;
    for (size_t i = 0; i < sizeof named / sizeof *named; i++)
        if (named[i][1]) {
            words[count++] = named[i][0];
            words[count++] = named[i][1];
        }
    execvp(words[0], (char *const *)words);
    print_message("annvil: %s cannot be run: %s; name a Python with --python", words[0],
                  strerror(errno));
    return EXIT_CANNOT_MEASURE;
}
