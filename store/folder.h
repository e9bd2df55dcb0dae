/* The store's folder: its lock, and the names that the file goes by. */
#ifndef STORE_FOLDER_H
#define STORE_FOLDER_H

#include <stdbool.h>

#define FOLDER_DATA "data.mdb"
#define FOLDER_DAMAGED "data.mdb.damaged"
#define FOLDER_BEHIND "data.mdb.behind"

struct folder {
    char *path;
    int fd;
    bool behind;
};

/* Creates and locks the folder. Returns an errno value: EWOULDBLOCK if another process has it. */
int folder_open(struct folder *folder, const char *path);
void folder_close(struct folder *folder);

/* A file that lacks records which the process has acted on must not be read by the next process.
 * It goes by another name meanwhile, which takes no disk space. False if the file is lost. */
bool folder_mark_behind(struct folder *folder, bool behind);

/* Removes a file that an earlier process left marked. False if there was none. */
bool folder_discard_behind(const struct folder *folder);

/* Keeps the file for inspection, in place of the last one so kept. */
void folder_set_aside(const struct folder *folder);

void folder_discard(struct folder *folder);

#endif
