#include "store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int make_folders(char *path)
{
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700); /* a failure shows in the last step */
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : errno;
}

int folder_open(struct folder *folder, const char *path)
{
    *folder = (struct folder){.path = strdup(path), .fd = -1};
    int error = folder->path ? make_folders(folder->path) : ENOMEM;
    if (error)
        return error;
    /* The lock is on the folder itself, so it works on a full disk and outlasts the file. */
    folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0 || flock(folder->fd, LOCK_EX | LOCK_NB) != 0)
        return errno;
    return faccessat(folder->fd, ".", W_OK | X_OK, 0) == 0 ? 0 : errno;
}

void folder_close(struct folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    free(folder->path);
}

static bool move_or_remove(const struct folder *folder, const char *from, const char *to)
{
    if (renameat(folder->fd, from, folder->fd, to) == 0)
        return true;
    unlinkat(folder->fd, from, 0);
    return false;
}

bool folder_mark_behind(struct folder *folder, bool behind)
{
    if (folder->behind == behind)
        return true;
    folder->behind = behind;
    return behind ? move_or_remove(folder, FOLDER_DATA, FOLDER_BEHIND)
                  : move_or_remove(folder, FOLDER_BEHIND, FOLDER_DATA);
}

bool folder_discard_behind(const struct folder *folder)
{
    return unlinkat(folder->fd, FOLDER_BEHIND, 0) == 0;
}

void folder_set_aside(const struct folder *folder)
{
    move_or_remove(folder, FOLDER_DATA, FOLDER_DAMAGED);
}

void folder_discard(struct folder *folder)
{
    unlinkat(folder->fd, FOLDER_DATA, 0);
    folder_discard_behind(folder);
    folder->behind = false;
}
