/* A folder or a glob of files, as one source. */
#pragma once

#include "data/source.h"

/* A folder's entries, in no order. */
annvil_status folder_list(const char *folder, id_list *names, annvil_error *err);

bool names_shards(const char *path);
/* The data files, in natural order. */
annvil_status shards_list(const char *path, id_list *files, annvil_error *err);
bool would_be_a_shard(const char *path, const char *first_shard, const char *output);
annvil_status shards_open(const char *path, const annvil_vectors_options *options, task *t,
                          annvil_vectors **source);
