/* Vectors that behave roughly as embeddings do: clusters that overlap, and dimensions of falling
 * variance. Uniform noise would have no near neighbours to find. */
#include "cli.h"

#include <stdlib.h>

#define DIM 64
#define CLUSTERS 200

/* A sum of uniform numbers is near enough to a normal one. */
static float bell(unsigned short state[3]) {
    return (float)(erand48(state) + erand48(state) + erand48(state) - 1.5);
}

static bool write_rows(const char *path, uint32_t rows, unsigned short seed) {
    unsigned short state[3] = {1, 2, seed};
    const uint32_t header[] = {rows, DIM};
    FILE *file = fopen(path, "wb");
    if (!file)
        return false;
    bool is_written = fwrite(header, sizeof header, 1, file) == 1;
    for (uint32_t row = 0; row < rows && is_written; row++) {
        unsigned short of_cluster[3] = {(unsigned short)(nrand48(state) % CLUSTERS), 3, 4};
        float vector[DIM];
        for (int i = 0; i < DIM; i++) {
            const float centre = bell(of_cluster);
            vector[i] = (centre + bell(state)) * 12 / (float)(i + 12);
        }
        is_written = fwrite(vector, sizeof vector, 1, file) == 1;
    }
    return fclose(file) == 0 && is_written;
}

bool write_demo_vectors(void) {
    return write_rows(DEMO_CORPUS, 20000, 1) && write_rows(DEMO_QUERIES, 1000, 2);
}
