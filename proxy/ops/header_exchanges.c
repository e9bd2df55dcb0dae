#include "proxy/ops/header_exchanges.h"

#include "proxy/ops/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

char *header_exchanges_path(const char *directory)
{
    char *path;
    if (asprintf(&path, "%s/header-exchanges", directory) < 0)
        abort();
    return path;
}

void header_exchanges_load(const char *path, struct engine *engine)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return;
    for (struct store_key key; fread(&key, sizeof key, 1, file) == 1;)
        engine_add_header_exchange(engine, key);
    fclose(file);
}

void header_exchanges_append(const char *path, struct store_key key)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* Over any torn key at the end, which would shift all later ones. */
    off_t end = lseek(descriptor, 0, SEEK_END) / (off_t)sizeof key * (off_t)sizeof key;
    if (descriptor < 0 || pwrite(descriptor, &key, sizeof key, end) != sizeof key)
        log_line(
            LOG_LEVEL_WARNING,
            "can't note a headers exchange in %s (%s): after a restart it must be declared again",
            path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
}
