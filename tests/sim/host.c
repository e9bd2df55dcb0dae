#include "tests/sim/host.h"

#include "tests/sim/broker.h"
#include "tests/sim/oracle.h"
#include "tests/sim/pipe.h"

#include <stdlib.h>
#include <xxhash.h>

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static struct link *link_named(struct world *world, const char *client)
{
    return world->links[client[0] - 'a'];
}

static void on_dropped(void *context, const struct drop *drop)
{
    struct world *world = context;
    TRACE("    proxy %u %s a %s with key %04x", link_named(world, drop->client)->number,
          drop->observed ? "would drop" : "drops", drop->queue.size ? "delivery" : "publish",
          (uint16_t)drop->key.words[0]);
    world->drops_digest += drop->key.words[0] * (uint8_t)drop->client[0];
    if (!drop->observed)
        world->sightings[drop->queue.size ? SAW_SKIP : SAW_DROP]++;
}

static void on_fault(void *context, const char *client, enum fault fault, const char *cause)
{
    struct world *world = context;
    TRACE("    proxy %u faults: %s", link_named(world, client)->number, cause);
    REQUIRE((fault == FAULT_HELD_LIMIT && has(world, TIGHT_LIMITS)) ||
                (fault == FAULT_HANDSHAKE_TIMEOUT && has(world, STALLS)) ||
                (fault == FAULT_MISSED_HEARTBEATS && has(world, STALLS)),
            "the proxy blamed a peer that did nothing wrong: %s", cause);
    link_named(world, client)->disturbed = true;
    world->sightings[SAW_HELD_LIMIT] += fault == FAULT_HELD_LIMIT;
}

static void take_settings(struct replica *replica)
{
    const struct world *world = replica->world;
    struct settings *copy = malloc(sizeof *copy);
    REQUIRE(copy, "out of memory");
    *copy = world->scenario.settings[world->policy_version];
    copy->policy.rules = copy->rules;
    replica->settings = copy;
    replica->store.longest_window_ms = policy_longest_window_ms(&copy->policy);
}

static void begin_turn(struct replica *replica)
{
    if (replica->in_turn)
        return;
    replica->in_turn = true;
    replica->store.now_ms = replica->world->now_ms + replica->clock_lead_ms;
    engine_set_time(replica->engine, replica->world->now_ms);
}

static uint64_t digest_forwarded(const struct tally_table *table)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < table->row_count; i++)
        digest += XXH3_64bits(table->rows[i]->forwarded, sizeof table->rows[i]->forwarded);
    return digest;
}

/* Call before the core is given anything. */
static void note_input(struct replica *replica, uint64_t source, const void *bytes, size_t size)
{
    struct world *world = replica->world;
    if (!world->ledger)
        return;
    const struct tally *tally = engine_tally(replica->engine);
    struct ledger_entry entry = {
        .input = XXH3_64bits_withSeed(bytes, size, source << 32 ^ world->now_ms),
        .verdicts = world->drops_digest + digest_forwarded(&tally->exchanges)};

    for (unsigned i = 0; i < world->scenario.replicas && has(world, SHARED); i++)
        entry.provisional |= world->replicas[i].shared->oldest != NULL;
    world->sightings[SAW_COMPARISON] += ledger_note(world->ledger, entry);
}

/* An input that comes while verdicts may still be under way. */
static void note_event(struct world *world, uint64_t digest)
{
    if (world->ledger)
        ledger_note(world->ledger, (struct ledger_entry){digest, .provisional = true});
}

/* In a run that is compared with its repeat, nothing is left to decide when the next input comes.
 */
static bool after_input(struct replica *replica)
{
    if (replica->world->scenario.lockstep)
        host_end_turn(replica);
    return true;
}

void host_start(struct replica *replica)
{
    struct world *world = replica->world;
    if (has(world, SHARED)) {
        replica->shared = arena_take(sizeof *replica->shared);
        replica->shared->server = &world->shared_server;
    }
    take_settings(replica);
    struct engine_hooks hooks = {.dropped = on_dropped, .fault = on_fault, .context = world};
    replica->engine =
        engine_new(&replica->settings->policy, &replica->store, replica->shared, hooks);
    replica->in_turn = false;
}

void host_stop(struct replica *replica)
{
    const struct tally *tally = engine_tally(replica->engine);
    replica->world->sightings[SAW_WAIT] += tally->waits;
    for (size_t i = 0; i < tally->exchanges.row_count; i++)
        replica->world->counted_drops += tally->exchanges.rows[i]->dropped;
    engine_free(replica->engine);
    free(replica->settings);
}

static void close_socket(struct link *link, enum side side)
{
    struct socket *socket = &link->sockets[side];
    if (socket->closed)
        return;
    TRACE("    proxy %u closes its socket to the %s", link->number,
          side == CLIENT ? "client" : "broker");
    socket->closed = true;
    socket->out.ended = true;
}

static void free_connection(struct link *link)
{
    close_socket(link, CLIENT);
    close_socket(link, BROKER);
    connection_free(link->connection);
    link->connection = NULL;
}

void host_restart(struct replica *replica)
{
    struct world *world = replica->world;
    TRACE("replica %td is killed", replica - world->replicas);
    model_store_crash(&replica->store);
    /* A dead process writes nothing, so what the core does while it is freed is undone. */
    struct store survivor = replica->store;
    if (replica->shared)
        model_shared_go_down(replica->shared);
    for (unsigned i = 0; i < world->link_count; i++) {
        struct link *link = world->links[i];
        if (link->replica != replica || !link->connection)
            continue;
        link->disturbed = true;
        free_connection(link);
    }
    host_stop(replica);
    replica->store = survivor;
    host_start(replica);
}

void host_reload(struct replica *replica)
{
    struct settings *old = replica->settings;
    begin_turn(replica);
    take_settings(replica);
    engine_set_policy(replica->engine, &replica->settings->policy);
    free(old);
}

void host_accept(struct link *link)
{
    char client[] = {(char)('a' + link->number), 0};
    begin_turn(link->replica);
    link->connection = connection_new(link->replica->engine, client, link);
    link->sockets[CLIENT].connected = true;
    link->sockets[CLIENT].reading = connection_wants_input(link->connection, CLIENT);
    link->deadline = connection_deadline(link->connection);
}

void host_shut_down(struct link *link)
{
    if (!link->connection)
        return;
    TRACE("    proxy %u shuts down", link->number);
    begin_turn(link->replica);
    link->disturbed = true;
    connection_shut_down(link->connection);
    after_input(link->replica);
}

static void feed(struct link *link, enum side from, size_t size)
{
    struct pipe *pipe = &link->sockets[from].in;
    struct random *splitter = &link->world->splitter;
    const struct ledger *ledger = link->world->ledger;
    note_input(link->replica, SIDES * link->number + from,
               size ? pipe->bytes.data + pipe->taken : NULL, size);
    while (size > 0) {
        struct iovec space = connection_input_space(link->connection, from);
        REQUIRE(space.iov_len > 0, "the core offered no room to read into");
        size_t piece = smaller(size, space.iov_len);
        if (ledger && ledger->repeating)
            piece = 1 + below(splitter, one_in(splitter, 2) ? piece : smaller(piece, 8));
        memcpy(space.iov_base, pipe->bytes.data + pipe->taken, piece);
        pipe->taken += piece;
        size -= piece;
        pipe_pass_milestones(link->world, pipe);
        connection_received(link->connection, from, piece);
    }
}

bool host_read(struct link *link, enum side from, size_t most)
{
    struct socket *socket = &link->sockets[from];
    size_t unread = socket->in.bytes.size - socket->in.taken;
    if (!socket->connected || socket->closed || socket->at_end || (!unread && !socket->in.ended))
        return false;
    if (engine_turn_is_full(link->replica->engine))
        return host_end_turn(link->replica);
    if (!socket->reading || !connection_wants_input(link->connection, from)) {
        link->world->sightings[SAW_BACKPRESSURE] += unread > FRAME_MAX;
        return false;
    }
    begin_turn(link->replica);
    size_t size = smaller(smaller(unread, most), FRAME_MAX / 2);
    TRACE("    proxy %u reads %zu of %zu bytes from the %s", link->number, size, unread,
          from == CLIENT ? "client" : "broker");
    feed(link, from, size);
    socket->at_end = unread == 0;
    if (socket->at_end)
        connection_input_ended(link->connection, from);
    return after_input(link->replica);
}

static void finish_connecting(struct link *link)
{
    link->connecting = false;
    if (!strikes(link->world, LINK_CUTS, 20)) {
        link->sockets[BROKER].connected = true;
        connection_upstream_ready(link->connection, (struct login_guard){0});
        return;
    }
    link->disturbed = true;
    broker_end(link, false);
    link->sockets[BROKER].at_end = true;
    connection_input_ended(link->connection, BROKER);
}

static size_t room_in(const struct socket *socket)
{
    return socket->capacity - (socket->out.bytes.size - socket->out.taken);
}

static bool became_writable(const struct socket *socket)
{
    return socket->write_blocked && !socket->closed && (room_in(socket) > 0 || socket->out.broken);
}

bool host_attend(struct link *link)
{
    if (!link->connection)
        return false;
    if (link->connecting) {
        begin_turn(link->replica);
        finish_connecting(link);
        return after_input(link->replica);
    }
    bool due = link->deadline <= link->world->now_ms;
    if (!due && !became_writable(&link->sockets[CLIENT]) &&
        !became_writable(&link->sockets[BROKER]))
        return false;
    if (due)
        TRACE("    proxy %u reaches its deadline", link->number);

    begin_turn(link->replica);
    connection_wake(link->connection);
    return after_input(link->replica);
}

bool host_take_shared_answer(struct replica *replica)
{
    struct shared_answer answer;
    if (!replica->shared || !model_shared_next_answer(replica->shared, &answer))
        return false;
    TRACE("    replica %td hears about ticket %llu%s", replica - replica->world->replicas,
          (unsigned long long)answer.ticket,
          answer.verdict == SHARED_UNAVAILABLE ? ": unavailable" : "");
    note_event(replica->world, answer.key.words[0] + answer.verdict);
    begin_turn(replica);
    engine_shared_answer(replica->engine, &answer);
    return after_input(replica);
}

static void write_out(struct link *link, enum side to)
{
    struct socket *socket = &link->sockets[to];
    struct iovec spans[5];
    socket->write_blocked = false;
    while (!socket->write_failed && !socket->write_blocked) {
        size_t count = connection_output(link->connection, to, spans, COUNT(spans));
        if (count == 0)
            return;
        if (socket->out.broken) {
            socket->write_failed = true;
            note_event(link->world, SIDES * link->number + to);
            connection_output_failed(link->connection, to);
            return;
        }
        size_t start = socket->out.bytes.size;
        for (size_t i = 0; i < count; i++)
            wire_put(&socket->out.bytes, spans[i].iov_base,
                     smaller(spans[i].iov_len, room_in(socket)));
        oracle_written(link, to, start);
        connection_sent(link->connection, to, socket->out.bytes.size - start);
        socket->write_blocked = room_in(socket) == 0;
    }
}

static void flush(void *owner)
{
    struct link *link = owner;
    struct socket *upstream = &link->sockets[BROKER];
    struct iovec span;
    if (!upstream->connected && !upstream->at_end && !upstream->closed)
        link->connecting = connection_output(link->connection, BROKER, &span, 1) > 0;
    for (enum side side = CLIENT; side < SIDES; side++)
        if (link->sockets[side].connected && !link->sockets[side].closed)
            write_out(link, side);
    for (enum side side = CLIENT; side < SIDES; side++) {
        link->sockets[side].reading = connection_wants_input(link->connection, side);
        if (connection_finished(link->connection, side))
            close_socket(link, side);
    }
    link->connecting = link->connecting && !upstream->closed;
    link->deadline = connection_deadline(link->connection);
    if (link->sockets[CLIENT].closed && upstream->closed)
        free_connection(link);
}

bool host_end_turn(struct replica *replica)
{
    if (!replica->in_turn)
        return false;
    engine_end_turn(replica->engine, flush);
    replica->in_turn = false;
    oracle_turn_ended(replica);
    return true;
}
