/* The log as the process sees it: a list of chunks, oldest first.
 *
 * The newest chunks are in RAM: the tail, and any that are not written yet. The others are read
 * straight from the file's map. A record's position is its chunk's handle and its slot. */
#ifndef STORE_LOG_H
#define STORE_LOG_H

#include "store/chunk.h"
#include "store/region.h"

enum {
    LOG_NONE = 0, /* no chunk has this handle */
    LOG_MOST_BUFFERS = 256
};

struct log_link {
    const struct chunk *chunk;
    uint64_t number;
    uint64_t due_ms; /* no record that the sweep may take expires sooner */
    uint32_t next;
    uint16_t count;
    uint16_t indexed;
};

struct log {
    struct region links;
    uint32_t handles; /* how many were ever given out */
    uint32_t free_handle;
    uint32_t length;
    uint32_t head;
    uint32_t head_slot; /* records before it are gone */
    uint32_t tail;

    size_t chunk_bytes;
    uint32_t chunk_capacity;
    unsigned slot_bits;

    char *buffers;
    uint32_t buffer_capacity;
    uint32_t buffered;
    uint32_t spent_buffers; /* the first ones, whose chunks were unlinked before being written */
    uint32_t buffered_handles[LOG_MOST_BUFFERS];
};

bool log_init(struct log *log);
void log_free(struct log *log);

/* Leaves no chunk at all. */
void log_clear(struct log *log);

/* Adds a chunk at the end. False if there is no memory. */
bool log_link_chunk(struct log *log, uint64_t number, const struct chunk *chunk);

/* Adds an empty tail. There must be a free buffer. False if there is no memory. */
bool log_start_chunk(struct log *log, uint64_t number);

/* Copies a tail that is in the file into the first buffer, so that it can take more records. */
void log_resume_tail(struct log *log);

/* Frees the oldest buffers, whose chunks have been written or unlinked. */
void log_release_buffers(struct log *log, uint32_t count);

/* Unlinks the chunk after `previous`, or the head after LOG_NONE. Never the tail. */
void log_unlink(struct log *log, uint32_t previous);

static inline struct log_link *log_at(const struct log *log, uint32_t handle)
{
    return (struct log_link *)log->links.base + handle;
}

static inline struct chunk *log_buffer(const struct log *log, uint32_t buffer)
{
    return (struct chunk *)(log->buffers + buffer * log->chunk_bytes);
}

/* The oldest chunk that is in RAM. */
static inline uint32_t log_first_buffered(const struct log *log)
{
    return log->buffered_handles[log->spent_buffers];
}

static inline uint32_t log_position(const struct log *log, uint32_t handle, uint32_t slot)
{
    return handle << log->slot_bits | slot;
}

static inline struct log_link *log_link_of(const struct log *log, uint32_t position)
{
    return log_at(log, position >> log->slot_bits);
}

static inline const struct record *log_record(const struct log *log, uint32_t position)
{
    return &log_link_of(log, position)->chunk->records[position & ((1U << log->slot_bits) - 1)];
}

#endif
