/* annvil demo: a script of ordinary commands. Each line is shown, then parsed and run as if it had
 * been typed, so what the user reads is what happened. */
#include "cli.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRAINING_IMAGES "train-images-idx3-ubyte.gz"
#define TEST_IMAGES "t10k-images-idx3-ubyte.gz"
#define DATA_LINK "fashion-mnist"
#define MEASURED_ON " --queries " DEMO_QUERIES " -k 10"
#define MAX_WORDS 24

typedef struct step {
    const char *comment;
    const command *command;
    const char *words;
    int exit_code;
} step;

static const step conversion[] = {
    {"The training images are the corpus, and the first 1,000 test images the queries.",
     &data_convert_command, .words = DATA_LINK "/" TRAINING_IMAGES " " DEMO_CORPUS " --quiet"},
    {NULL, &data_convert_command,
     .words = DATA_LINK "/" TEST_IMAGES " " DEMO_QUERIES " --first 1000 --quiet"},
    {0}};

static const step script[] = {
    {"An index to measure. Yours might be a file of faiss, or a folder of Chroma.", &build_command,
     .words = "hnsw " DEMO_CORPUS " --metric l2 --set M=8 --set ef=12 -o docs.annvil"},
    {"How many of the true neighbours does it find?", &audit_command,
     .words = "docs.annvil" MEASURED_ON},
    {"Why not all of them?", &explain_command, .words = "docs.annvil" MEASURED_ON},
    {"What is the cheapest setting that is enough?", &tune_command,
     .words = "docs.annvil" MEASURED_ON " --target 0.95"},
    {"Ship ef=48, for some room to grow. Its recall, less a margin, becomes a floor.",
     &freeze_command, .words = "docs.annvil" MEASURED_ON " --set ef=48"},
    {"Later, someone saves memory with fewer links.", &build_command,
     .words = "hnsw " DEMO_CORPUS " --metric l2 --set M=2 --set ef_construction=8 -o small.annvil"},
    {"The gate fails, with exit code 1.", &check_command, "--index small.annvil", EXIT_MISSED},
    {0}};

static int cannot(const char *what, const char *path) {
    print_message("annvil: %s: cannot %s: %s", path, what, strerror(errno));
    return EXIT_CANNOT_MEASURE;
}

static int find_data(const char *folder, char absolute[PATH_MAX]) {
    static const char *const names[] = {TRAINING_IMAGES, TEST_IMAGES};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, names[i]);
        if (access(path, R_OK) != 0) {
            print_message(
                "annvil: %s: %s; name the folder that holds Fashion-MNIST's .gz files, which "
                "Debian's package dataset-fashion-mnist has, or no folder at all",
                path, strerror(errno));
            return EXIT_CANNOT_MEASURE;
        }
    }
    return realpath(folder, absolute) ? EXIT_SUCCESS : cannot("be read", folder);
}

static const char *next_file(DIR *folder) {
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

/* The script's file names are common ones, so it never runs among the user's own files. */
static int make_kept_folder(const char *path, char absolute[PATH_MAX]) {
    DIR *folder = mkdir(path, 0777) == 0 || errno == EEXIST ? opendir(path) : NULL;
    if (!folder)
        return cannot("hold the demo's files", path);
    const bool has_files = next_file(folder) != NULL;
    closedir(folder);
    if (has_files)
        return usage_error("%s: is not empty; give -o a new or empty folder", path);
    return realpath(path, absolute) ? EXIT_SUCCESS : cannot("hold the demo's files", path);
}

static int make_temporary_folder(annvil_scratch **scratch, char absolute[PATH_MAX]) {
    annvil_error err;
    const annvil_status status = annvil_scratch_open(scratch, &err);
    if (!status)
        snprintf(absolute, PATH_MAX, "%s", annvil_scratch_path(*scratch));
    return exit_code_of(status, &err);
}

static int run_step(const step *s, const arguments *demo) {
    char threads[24] = "", text[160], line[200], *words[MAX_WORDS], *rest = NULL;
    if (demo->values[OPT_THREADS])
        snprintf(threads, sizeof threads, " --threads %u", (unsigned)demo->numbers[OPT_THREADS]);
    snprintf(text, sizeof text, "%s%s%s", s->words, threads,
             demo->values[OPT_QUIET] && !strstr(s->words, "--quiet") ? " --quiet" : "");
    snprintf(line, sizeof line, "annvil %s %s", s->command->name, text);
    if (s->comment)
        printf("\n# %s", s->comment);
    printf("\n$ %s\n", line);
    if (fflush(stdout) != 0)
        return EXIT_CANNOT_MEASURE;

    int count = 0;
    for (char *word = strtok_r(text, " ", &rest); word && count < MAX_WORDS;
         word = strtok_r(NULL, " ", &rest))
        words[count++] = word;
    const char *operands[MAX_OPERANDS + 1] = {0};
    arguments args = {.operands = operands};
    if (!parse_arguments(s->command, count, words, &args))
        return EXIT_USAGE;
    console_begin(&args, line);
    return s->command->run(&args);
}

static int run_steps(const step *steps, const arguments *args) {
    for (const step *s = steps; s->command; s++) {
        const int exit_code = run_step(s, args);
        if (exit_code != s->exit_code && exit_code != EXIT_SUCCESS)
            return exit_code;
    }
    return EXIT_SUCCESS;
}

/* `images` is NULL for generated vectors. */
static int prepare_data(const arguments *args, const char *images) {
    if (images)
        return symlink(images, DATA_LINK) == 0 ? run_steps(conversion, args)
                                               : cannot("be linked to", images);
    printf("# Made up 20,000 clustered vectors in " DEMO_CORPUS ", and 1,000 more in " DEMO_QUERIES
           ".\n");
    return write_demo_vectors() ? EXIT_SUCCESS : cannot("be written", DEMO_CORPUS);
}

static int run_script(const arguments *args, const char *images, const char *folder) {
    int exit_code = chdir(folder) == 0 ? prepare_data(args, images) : cannot("be entered", folder);
    if (!exit_code)
        exit_code = run_steps(script, args);
    if (!exit_code)
        puts("\n# Now try your own index file or store, with vectors or with questions as text:\n"
             "  annvil audit docs.faiss --corpus docs.parquet --queries queries.parquet\n"
             "  annvil audit chroma_db --queries questions.txt --model "
             "sentence-transformers/all-MiniLM-L6-v2");
    return exit_code;
}

static int run(arguments *args) {
    const char *kept = args->values[OPT_OUTPUT];
    char data[PATH_MAX], folder[PATH_MAX];
    annvil_scratch *scratch = NULL;
    int exit_code = args->operands[0] ? find_data(args->operands[0], data) : EXIT_SUCCESS;
    if (!exit_code)
        exit_code = kept ? make_kept_folder(kept, folder) : make_temporary_folder(&scratch, folder);
    if (exit_code)
        return exit_code;

    /* Ctrl-C comes back as a failed step. A closed pipe, as in `annvil demo | head`, must wait for
     * the cleaning up too. */
    sigset_t closed_pipe, before;
    sigemptyset(&closed_pipe);
    sigaddset(&closed_pipe, SIGPIPE);
    sigprocmask(SIG_BLOCK, &closed_pipe, &before);
    exit_code = run_script(args, args->operands[0] ? data : NULL, folder);
    annvil_scratch_close(scratch);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return exit_code;
}

const command demo_command = {
    .name = "demo",
    .operands = "[FASHION_MNIST_FOLDER]",
    .summary = "Audit, explain, tune and gate an index over generated data, showing each command.",
    .example = "annvil demo -o demo-files",
    .more_examples = {"annvil demo /usr/share/datasets/fashion-mnist"},
    .max_operands = 1,
    .options = (const option_use[]){{.id = OPT_OUTPUT,
                                     .value = "FOLDER",
                                     .help = "keep the files in this new or empty folder"},
                                    {.id = OPT_THREADS, .help = TIMED_THREADS_HELP},
                                    {.id = OPT_QUIET},
                                    {.id = OPT_END}},
    .run = run,
};
