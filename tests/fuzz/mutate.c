/* Usage: fuzz_NAME ROUNDS SEED_FILE... Feeds a target each file, and seeded mutations of it. */
#include "fuzz/fuzz.h"
#include "portable/support.h"

static size_t mutate(uint8_t *bytes, size_t size, uint64_t *seed) {
    static const uint8_t notable[] = {0, 1, 0x7f, 0x80, 0xff, '\n', ',', '"', '9', '[', ' '};
    for (size_t changes = 1 + random_below(seed, 3); changes > 0 && size > 0; changes--) {
        /* Half of the changes go to the start, where headers are. */
        const size_t at = random_below(seed, random_below(seed, 2) ? size : min_u64(size, 128));
        const size_t length = min_u64(size - at, 1 + random_below(seed, 8));
        const size_t kind = random_below(seed, 8);
        if (kind == 0)
            size = at;
        else if (kind < 3)
            memmove(bytes + at, bytes + random_below(seed, size - length + 1), length);
        else if (kind < 6)
            memset(bytes + at, notable[random_below(seed, sizeof notable)], kind == 3 ? length : 1);
        else
            bytes[at] ^= (uint8_t)(1U << random_below(seed, 8));
    }
    return size;
}

int main(int count, char **words) {
    uint64_t seed = announced_seed(), inputs = 0;
    CHECK(count > 2, "usage: %s ROUNDS SEED_FILE...", words[0]);
    task t;
    CHECK(!task_begin(&t, NULL, NULL), "no task");
    for (int i = 2; i < count; i++) {
        input_file file;
        CHECK(!input_open(&file, words[i], &t) && !input_map(&file, NULL) && file.size, "%s",
              words[i]);
        for (long round = 0; round <= strtol(words[1], NULL, 10); round++, inputs++) {
            uint8_t *bytes = malloc(file.size);
            CHECK(bytes, "out of memory");
            memcpy(bytes, file.mapped, file.size);
            const size_t size = round ? mutate(bytes, file.size, &seed) : file.size;
            /* At the end of the block, so that a sanitizer sees any overrun. */
            LLVMFuzzerTestOneInput(memmove(bytes + file.size - size, bytes, size), size);
            free(bytes);
        }
        input_close(&file);
    }
    task_end(&t);
    printf("%" PRIu64 " inputs\n", inputs);
    return EXIT_SUCCESS;
}
