#include "store/thread.h"

#include <signal.h>

enum {
    STACK_BYTES = 256 * 1024 /* too small to be given a huge page */
};

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t signals;
    sigfillset(&signals);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &signals);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return error;
}
