#include "proxy/core/identity.h"

#include "proxy/amqp/reader.h"

/* For an input of one block, the EVP interface costs several times the hash itself. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#define KEY_SIZE sizeof(struct store_key)
/* The padding's first byte and the length field. */
#define MIN_PADDING 9

static void put_key(uint8_t bytes[KEY_SIZE], struct store_key key)
{
    store_integer(bytes, 8, key.words[0]);
    store_integer(bytes + 8, 8, key.words[1]);
}

static void add_part(SHA256_CTX *hash, struct text part)
{
    uint8_t size[4];
    store_integer(size, sizeof size, part.size);
    SHA256_Update(hash, size, sizeof size);
    SHA256_Update(hash, part.bytes, part.size);
}

static struct store_key finish(SHA256_CTX *hash)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, hash);
    return (struct store_key){{load_integer(digest, 8), load_integer(digest + 8, 8)}};
}

static struct scope scope_of(enum store_kind kind, unsigned parts, const struct text *texts,
                             size_t count)
{
    SHA256_CTX hash;
    SHA256_Init(&hash);
    SHA256_Update(&hash, (uint8_t[]){(uint8_t)kind, (uint8_t)parts}, 2);
    for (size_t i = 0; i < count; i++) {
        if ((parts & 1U << i) != 0)
            add_part(&hash, texts[i]);
    }
    return (struct scope){finish(&hash)};
}

struct scope identity_publish_scope(unsigned parts, const struct address *address)
{
    /* In the order of enum scope_part. */
    struct text texts[] = {address->user, address->vhost, address->exchange, address->routing_key};
    return scope_of(STORE_PUBLISHED, parts & SCOPE_DEFAULT, texts, 4);
}

struct scope identity_delivery_scope(enum store_kind kind, struct text vhost, struct text queue)
{
    return scope_of(kind, 3, (struct text[]){vhost, queue}, 2);
}

struct scope identity_narrow(struct scope scope, struct text label, struct text value)
{
    /* The leading byte is no store kind, so this can't be taken for another scope's input. */
    uint8_t prefix[1 + KEY_SIZE] = {UINT8_MAX};
    put_key(prefix + 1, scope.digest);
    SHA256_CTX hash;
    SHA256_Init(&hash);
    SHA256_Update(&hash, prefix, sizeof prefix);
    add_part(&hash, label);
    add_part(&hash, value);
    return (struct scope){finish(&hash)};
}

struct store_key identity_key(struct scope scope, struct text id)
{
    uint8_t prefix[KEY_SIZE];
    put_key(prefix, scope.digest);
    SHA256_CTX hash;
    SHA256_Init(&hash);
    SHA256_Update(&hash, prefix, sizeof prefix);
    SHA256_Update(&hash, id.bytes, id.size);
    return finish(&hash);
}

void key_batch_add(struct key_batch *batch, struct scope scope, struct text id,
                   struct store_key *key)
{
    if (batch->count == KEY_BATCH_SIZE)
        key_batch_finish(batch);
    size_t index = batch->count++;
    batch->keys[index] = key;
    batch->hashed[index] = id.size == 0 || KEY_SIZE + id.size + MIN_PADDING > KEY_BLOCK_SIZE;
    if (batch->hashed[index]) {
        *key = identity_key(scope, id);
        return;
    }
    /* A UUID fits one block, which is padded here and hashed with a single call. */
    uint8_t *block = memset(batch->blocks[index], 0, KEY_BLOCK_SIZE);
    put_key(block, scope.digest);
    memcpy(block + KEY_SIZE, id.bytes, id.size);
    block[KEY_SIZE + id.size] = 0x80;
    store_integer(block + KEY_BLOCK_SIZE - 8, 8, (KEY_SIZE + id.size) * 8);
}

void key_batch_finish(struct key_batch *batch)
{
    if (batch->count == 0)
        return;
    SHA256_CTX initial;
    SHA256_CTX hashes[KEY_BATCH_SIZE];
    SHA256_Init(&initial);
    for (size_t i = 0; i < batch->count; i++)
        memcpy(hashes[i].h, initial.h, sizeof initial.h);
    for (size_t i = 0; i < batch->count; i++) {
        if (!batch->hashed[i])
            SHA256_Transform(&hashes[i], batch->blocks[i]);
    }
    for (size_t i = 0; i < batch->count; i++) {
        const SHA_LONG *state = hashes[i].h;
        if (!batch->hashed[i])
            *batch->keys[i] = (struct store_key){
                {(uint64_t)state[0] << 32 | state[1], (uint64_t)state[2] << 32 | state[3]}};
        store_prefetch(batch->store, *batch->keys[i]);
    }
    batch->count = 0;
}

struct store_key identity_republished_key(struct store_key received)
{
    return (struct store_key){{~received.words[0], ~received.words[1]}};
}

struct store_key identity_attempted_key(struct store_key published)
{
    return (struct store_key){{~published.words[0], published.words[1]}};
}

struct text identity_body_id(bool (*next)(void *context, struct text *piece), void *context,
                             char id[BODY_ID_SIZE])
{
    SHA256_CTX hash;
    SHA256_Init(&hash);
    for (struct text piece; next(context, &piece);)
        SHA256_Update(&hash, piece.bytes, piece.size);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, &hash);
    for (size_t i = 0; i < sizeof digest; i++) {
        id[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        id[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
    return (struct text){(const uint8_t *)id, BODY_ID_SIZE};
}
