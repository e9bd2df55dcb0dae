#ifndef STORE_THREAD_H
#define STORE_THREAD_H

#include <pthread.h>

/* Starts a thread that takes no signals. Returns an errno value. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
