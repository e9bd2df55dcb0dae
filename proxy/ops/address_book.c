#include "proxy/ops/address_book.h"

#include "proxy/ops/clock.h"
#include "proxy/ops/log.h"
#include "proxy/ops/memory.h"
#include "proxy/ops/packed.h"

#include <assert.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#define HASH_FUNCTION(bytes, size, hash) ((hash) = (unsigned)XXH3_64bits(bytes, size))
#include <uthash.h>

#define SAVE_DELAY_MS 200
#define SAVE_DELAY_WHEN_FULL_MS 10000

/* A sender, or one of a sender's routing keys. Tables keep the order of insertion. */
struct entry {
    UT_hash_handle hh;
    struct entry *routing_keys;
    uint8_t packed[];
};

struct address_book {
    struct entry *senders;
    size_t key_count;
    uint64_t last_replacement_ms;
    char *path;
    struct event *save_timer;
};

static struct entry *find(struct entry *table, const uint8_t *packed, const uint8_t *end)
{
    struct entry *entry;
    HASH_FIND(hh, table, packed, (unsigned)(end - packed), entry);
    return entry;
}

static struct entry *insert(struct entry **table, const uint8_t *packed, const uint8_t *end)
{
    unsigned size = (unsigned)(end - packed);
    struct entry *entry = allocate(sizeof *entry + size);
    memcpy(entry->packed, packed, size);
    HASH_ADD_KEYPTR(hh, *table, entry->packed, size, entry);
    return entry;
}

static void remove_oldest(struct entry **table)
{
    struct entry *oldest = *table;
    assert(oldest != NULL && oldest->hh.prev == NULL);
    HASH_DEL(*table, oldest);
    free(oldest);
}

static void remove_oldest_key(struct address_book *book, struct entry *sender)
{
    remove_oldest(&sender->routing_keys);
    book->key_count--;
}

static void remove_oldest_sender(struct address_book *book)
{
    while (book->senders->routing_keys != NULL)
        remove_oldest_key(book, book->senders);
    remove_oldest(&book->senders);
}

static bool is_full_for(const struct address_book *book, const struct entry *sender)
{
    if (sender == NULL)
        return HASH_COUNT(book->senders) == BOOK_MAX_SENDERS;
    return book->key_count >= BOOK_MAX_KEYS ||
           HASH_COUNT(sender->routing_keys) == BOOK_MAX_KEYS_PER_SENDER;
}

static void save_within(struct address_book *book, uint64_t delay_ms)
{
    struct timeval delay = clock_interval(delay_ms);
    if (!evtimer_pending(book->save_timer, NULL))
        evtimer_add(book->save_timer, &delay);
}

void address_book_add(struct address_book *book, const struct address *address)
{
    uint8_t packed[PACKED_SIZE(4)];
    uint8_t *key = pack_sender(packed, address);
    struct entry *sender = find(book->senders, packed, key);
    bool full = is_full_for(book, sender);
    /* The coarse clock ticks every few milliseconds, and allows one replacement a tick. */
    uint64_t now = full ? clock_read_ms(CLOCK_MONOTONIC_COARSE) : 0;
    if (full && now == book->last_replacement_ms)
        return;
    const uint8_t *end = pack(key, address->routing_key);
    if (sender != NULL && find(sender->routing_keys, key, end) != NULL)
        return;

    if (full) {
        book->last_replacement_ms = now;
        if (sender != NULL)
            remove_oldest_key(book, sender);
        else
            remove_oldest_sender(book);
    }
    if (sender == NULL)
        sender = insert(&book->senders, packed, key);
    insert(&sender->routing_keys, key, end);
    book->key_count++;
    save_within(book, full ? SAVE_DELAY_WHEN_FULL_MS : SAVE_DELAY_MS);
}

void address_book_each(const struct address_book *book,
                       void (*visit)(void *context, const struct address *address), void *context)
{
    for (const struct entry *sender = book->senders; sender != NULL; sender = sender->hh.next) {
        const uint8_t *cursor = sender->packed;
        struct address address = unpack_sender(&cursor);
        for (const struct entry *key = sender->routing_keys; key != NULL; key = key->hh.next) {
            cursor = key->packed;
            address.routing_key = unpack(&cursor);
            visit(context, &address);
        }
    }
}

static void write_address(void *file, const struct address *address)
{
    uint8_t packed[PACKED_SIZE(4)];
    const uint8_t *end = pack_address(packed, address);
    fwrite(packed, 1, (size_t)(end - packed), file);
}

/* In place: replacing a file makes ext4 write it out at once, which would stall the loop. A torn
 * copy costs only hints. */
static void save(const struct address_book *book)
{
    int descriptor = open(book->path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool saved = descriptor >= 0;
    if (saved) {
        FILE *file = allocated(fdopen(descriptor, "w"));
        address_book_each(book, write_address, file);
        saved = fflush(file) == 0 && ftruncate(descriptor, ftell(file)) == 0;
        fclose(file);
    }
    if (!saved)
        log_line(LOG_LEVEL_DEBUG, "can't save %s: %s", book->path, strerror(errno));
}

static void on_save_timer(evutil_socket_t socket, short what, void *book)
{
    (void)socket, (void)what;
    save(book);
}

static bool read_text(FILE *file, struct name *name, struct text *text)
{
    bool read = fread(&name->size, 1, 1, file) == 1 &&
                fread(name->bytes, 1, name->size, file) == name->size;
    *text = name_text(name);
    return read;
}

static void load(struct address_book *book)
{
    FILE *file = fopen(book->path, "re");
    if (file == NULL)
        return;
    struct name names[4] = {0};
    struct address address;
    for (size_t count = 0; count < BOOK_MAX_KEYS + BOOK_MAX_SENDERS; count++) {
        if (!read_text(file, &names[0], &address.user) ||
            !read_text(file, &names[1], &address.vhost) ||
            !read_text(file, &names[2], &address.exchange) ||
            !read_text(file, &names[3], &address.routing_key))
            break;
        address_book_add(book, &address);
    }
    fclose(file);
    evtimer_del(book->save_timer);
}

struct address_book *address_book_open(struct event_base *events, const char *directory)
{
    struct address_book *book = allocate(sizeof *book);
    if (asprintf(&book->path, "%s/addresses", directory) < 0)
        abort();
    book->save_timer = allocated(evtimer_new(events, on_save_timer, book));
    load(book);
    return book;
}

void address_book_close(struct address_book *book)
{
    if (evtimer_pending(book->save_timer, NULL))
        save(book);
    while (book->senders != NULL)
        remove_oldest_sender(book);
    event_free(book->save_timer);
    free(book->path);
    free(book);
}
