#include "store/chunk.h"

#include "store/verify.h"

#include <assert.h>
#include <xxhash.h>

static_assert(sizeof(struct record) == 28 && sizeof(struct chunk) == 20, "the format on disk");
static_assert(STORE_KINDS <= 4, "a kind has two bits");

size_t chunk_bytes(void)
{
    return lmdb_page_bytes() - LMDB_PAGE_HEADER;
}

/* Includes the number, so that a sound chunk in another's place is noticed. */
static uint64_t checksum(const struct chunk *chunk, uint64_t number)
{
    size_t skipped = sizeof chunk->checksum;
    size_t used = sizeof *chunk + chunk->count * sizeof(struct record);
    return XXH3_64bits((const char *)chunk + skipped, used - skipped) ^ number;
}

void chunk_sign(struct chunk *chunk, uint64_t number)
{
    chunk->checksum = checksum(chunk, number);
}

bool chunk_is_sound(const struct chunk *chunk, size_t size, uint64_t number)
{
    return size == chunk_bytes() && chunk->count > 0 && chunk->count <= chunk_capacity(size) &&
           chunk->checksum == checksum(chunk, number);
}
