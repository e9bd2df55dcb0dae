#include "store/syncer.h"

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
    STACK_BYTES = 256 * 1024
};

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

    sigset_t signals;
    sigfillset(&signals);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &signals);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&syncer->thread, &attributes, run, syncer);
    pthread_attr_destroy(&attributes);
    return error;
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
