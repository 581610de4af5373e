#include "base/parallel_for.h"

#include "base/memory.h"

#include <pthread.h>

typedef struct loop_state {
    const parallel_loop *work;
    task *task;
    pthread_mutex_t lock; /* guards what follows */
    uint64_t next, failed_first;
    annvil_status status;
    annvil_error error;
} loop_state;

static annvil_status report_progress(const loop_state *all, work_chunk s, annvil_error *err) {
    const parallel_loop *w = all->work;
    if (task_progress(all->task, w->stage, w->done_before + s.first,
                      w->total ? w->total : w->count))
        return fail(err, ANNVIL_E_CANCELLED, "interrupted");
    return ANNVIL_OK;
}

static void run_chunks(void *shared, unsigned thread) {
    loop_state *all = shared;
    const parallel_loop *w = all->work;
    annvil_error err;
    pthread_mutex_lock(&all->lock);
    while (all->next < w->count && !all->status) {
        const work_chunk s = {thread, all->next, min_u64(w->count, all->next + w->chunk_size)};
        all->next = s.end;
        annvil_status status = w->in_order ? w->in_order(w->state, s, &err) : ANNVIL_OK;
        if (!status) {
            pthread_mutex_unlock(&all->lock);
            status = thread == 0 && w->stage ? report_progress(all, s, &err) : ANNVIL_OK;
            if (!status)
                status = w->work(w->state, s, &err);
            pthread_mutex_lock(&all->lock);
        }
        if (status && (!all->status || s.first < all->failed_first)) {
            all->status = status;
            all->failed_first = s.first;
            all->error = err;
        }
    }
    pthread_mutex_unlock(&all->lock);
}

annvil_status parallel_for(const parallel_loop *work, task *t) {
    loop_state all = {.work = work, .task = t, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (work->count <= work->chunk_size)
        run_chunks(&all, 0);
    else
        TRY(task_run_threads(t, t->threads, run_chunks, &all));
    return all.status ? fail(t->err, all.status, "%s", all.error.message) : ANNVIL_OK;
}
