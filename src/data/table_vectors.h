/* Which of a table's columns hold its vectors. */
#pragma once

#include "data/table.h"

typedef struct vector_columns {
    int *columns;       /* in rising order */
    size_t *dimensions; /* which one each column is; the caller frees both */
    size_t count;
    bool lists; /* one column of lists, as opposed to one column for each dimension */
} vector_columns;

annvil_status table_choose_vectors(const table *tab, const source_request *request, int id_column,
                                   vector_columns *chosen);
