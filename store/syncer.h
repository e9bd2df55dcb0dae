/* A thread that syncs one file within a second of each write, and sleeps otherwise. */
#ifndef STORE_SYNCER_H
#define STORE_SYNCER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

struct syncer {
    pthread_t thread;
    sem_t written;
    sem_t stopping;
    atomic_bool dirty;
    atomic_int error; /* of the last sync that failed */
    int fd;
};

/* Returns an errno value. */
int syncer_start(struct syncer *syncer, int fd);

/* Never blocks, and makes at most one system call between two syncs. */
void syncer_note_write(struct syncer *syncer);

/* Syncs what is left first. */
void syncer_stop(struct syncer *syncer);

#endif
