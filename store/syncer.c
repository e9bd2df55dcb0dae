#include "store/syncer.h"

#include "store/thread.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

static void *run(void *argument)
{
    struct syncer *syncer = argument;
    for (bool stopping = false; !stopping;) {
        sem_wait(&syncer->written);
        struct timespec deadline;
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec++;
        if (atomic_exchange(&syncer->dirty, false) && fdatasync(syncer->fd) != 0)
            syncer->error = errno;
        stopping = sem_clockwait(&syncer->stopping, CLOCK_MONOTONIC, &deadline) == 0;
    }
    return NULL;
}

int syncer_start(struct syncer *syncer, int fd)
{
    *syncer = (struct syncer){.fd = fd};
    sem_init(&syncer->written, 0, 0);
    sem_init(&syncer->stopping, 0, 0);
    return thread_start(&syncer->thread, run, syncer);
}

void syncer_note_write(struct syncer *syncer)
{
    if (!atomic_exchange(&syncer->dirty, true))
        sem_post(&syncer->written);
}

void syncer_stop(struct syncer *syncer)
{
    sem_post(&syncer->stopping);
    sem_post(&syncer->written);
    pthread_join(syncer->thread, NULL);
    if (syncer->dirty && fdatasync(syncer->fd) != 0)
        syncer->error = errno;
    sem_destroy(&syncer->written);
    sem_destroy(&syncer->stopping);
}
