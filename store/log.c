#include "store/log.h"

#include "store/verify.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_BYTES = 1 << 20
};

bool log_init(struct log *log)
{
    *log = (struct log){.chunk_bytes = chunk_bytes(), .buffers = calloc(1, BUFFER_BYTES)};
    log->chunk_capacity = chunk_capacity(log->chunk_bytes);
    log->slot_bits = 32 - (unsigned)__builtin_clz(log->chunk_capacity);
    log->buffer_capacity = (uint32_t)(BUFFER_BYTES / lmdb_page_bytes());
    assert(log->buffer_capacity <= LOG_MOST_BUFFERS);
    size_t most_bytes = sizeof(struct log_link) << (32 - log->slot_bits);
    return log->buffers && region_reserve(&log->links, region_budget(most_bytes)) &&
           region_grow(&log->links, 1);
}

void log_free(struct log *log)
{
    region_release(&log->links);
    free(log->buffers);
}

void log_clear(struct log *log)
{
    log->handles = log->length = log->head_slot = log->buffered = log->spent_buffers = 0;
    log->head = log->tail = log->free_handle = LOG_NONE;
}

static uint32_t take_handle(struct log *log)
{
    uint32_t handle = log->free_handle;
    if (handle != LOG_NONE) {
        log->free_handle = log_at(log, handle)->next;
        return handle;
    }
    if (!region_grow(&log->links, (log->handles + 2) * sizeof(struct log_link)))
        return LOG_NONE;
    return ++log->handles;
}

bool log_link_chunk(struct log *log, uint64_t number, const struct chunk *chunk)
{
    uint32_t handle = take_handle(log);
    if (handle == LOG_NONE)
        return false;
    *log_at(log, handle) = (struct log_link){
        .chunk = chunk, .number = number, .due_ms = UINT64_MAX, .count = (uint16_t)chunk->count};
    if (log->length++ == 0)
        log->head = handle;
    else
        log_at(log, log->tail)->next = handle;
    log->tail = handle;
    return true;
}

bool log_start_chunk(struct log *log, uint64_t number)
{
    assert(log->buffered < log->buffer_capacity);
    struct chunk *chunk = log_buffer(log, log->buffered);
    chunk->count = 0;
    if (!log_link_chunk(log, number, chunk))
        return false;
    log->buffered_handles[log->buffered++] = log->tail;
    return true;
}

static void move_to_buffer(struct log *log, uint32_t handle, uint32_t buffer)
{
    struct log_link *link = log_at(log, handle);
    link->chunk = memcpy(log_buffer(log, buffer), link->chunk, log->chunk_bytes);
    log->buffered_handles[buffer] = handle;
}

void log_resume_tail(struct log *log)
{
    move_to_buffer(log, log->tail, 0);
    log->buffered = 1;
}

void log_release_buffers(struct log *log, uint32_t count)
{
    assert(count >= log->spent_buffers);
    log->spent_buffers = 0;
    log->buffered -= count;
    for (uint32_t i = 0; count > 0 && i < log->buffered; i++)
        move_to_buffer(log, log->buffered_handles[count + i], i);
}

void log_unlink(struct log *log, uint32_t previous)
{
    uint32_t *pointer = previous == LOG_NONE ? &log->head : &log_at(log, previous)->next;
    uint32_t handle = *pointer;
    assert(handle != log->tail);
    if (previous == LOG_NONE)
        log->head_slot = 0;
    if (log->buffered > 0 && handle == log->buffered_handles[log->spent_buffers])
        log->spent_buffers++;
    *pointer = log_at(log, handle)->next;
    log_at(log, handle)->next = log->free_handle;
    log->free_handle = handle;
    log->length--;
}
