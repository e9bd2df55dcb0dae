/* Everything that happened in one run. The client and the broker each write down their own half,
 * and the oracle compares the two. Nothing is freed until the run ends. */
#ifndef TESTS_SIM_WORLD_H
#define TESTS_SIM_WORLD_H

#include "proxy/core/connection.h"
#include "tests/sim/arena.h"
#include "tests/sim/ledger.h"
#include "tests/sim/model_shared.h"
#include "tests/sim/model_store.h"
#include "tests/sim/report.h"
#include "tests/sim/scenario.h"
#include "tests/sim/wire.h"

#define MAX_MESSAGES 256
#define MAX_DELIVERIES 256
#define MAX_LINKS 16
#define MAX_CONSUMERS 4
#define FRAME_MAX 131072
#define HEARTBEAT_S 20

/* When something happened. Zero until it has. */
struct moment {
    uint64_t order;
    uint64_t ms;
};

enum exchange {
    DEFAULT_EXCHANGE,
    EVENTS_EXCHANGE,
    HEADERS_EXCHANGE,
    EXCHANGES
};

/* Each routing key leads to the queue of the same name, whatever the exchange. */
enum queue {
    WORK_QUEUE,
    OTHER_WORK_QUEUE,
    PLAIN_QUEUE,
    STREAM_QUEUE,
    REPLY_QUEUE,
    QUEUES
};

/* A zero is an absent header. */
struct headers {
    bool retry_mark; /* only the proxy adds it */
    uint8_t id;
    uint8_t attempt;
    uint8_t cc;
    uint8_t bcc;
    bool delay;
    bool bypass;
    bool ttl; /* of the shortest window */
};

#define EMPTY_ID UINT8_MAX

/* What an application chooses when it publishes. */
struct content {
    enum exchange exchange;
    enum queue queue;
    uint8_t message_id;
    uint8_t correlation_id;
    struct headers headers;
    uint8_t body_pattern;
    uint32_t body_size;
    bool mandatory;
};

enum fate {
    UNDECIDED,
    ACCEPTED,
    UNROUTABLE,
    REJECTED
};

struct transaction {
    struct moment begun;
    struct moment commit_written;
    struct moment commit_fed; /* to the proxy, as everywhere below */
    struct moment commit_answered;
    bool rolled_back;
};

/* One attempt to publish. Its serial travels in the timestamp property. */
struct message {
    unsigned serial;
    struct content content;
    amqp_bytes_t header;
    unsigned vhost;
    struct channel *channel; /* NULL if it went straight to the broker */
    struct transaction *transaction;

    struct moment begun;
    struct moment written;
    struct moment header_fed;
    struct moment fed;
    struct delivery *retry_of;
    uint64_t client_tag;
    struct moment answered;
    bool return_seen;

    struct moment arrived;
    bool arrived_mandatory;
    bool arrived_marked;
    bool uncommitted; /* in the broker's open transaction */
    enum fate fate;
    struct moment decided;
    uint64_t broker_tag;
    bool returned;
    bool confirmed;
    struct moment confirm_fed;
    bool ready; /* in its queue */
    bool redelivered;
    bool audited;
};

enum settlement {
    UNSETTLED,
    ACKED,
    REQUEUED,
    DISCARDED
};

struct delivery {
    unsigned serial;
    struct message *message;
    struct channel *channel;
    struct consumer *consumer; /* NULL for basic.get */
    amqp_bytes_t header;
    bool no_ack;

    uint64_t broker_tag;
    struct moment sent;
    struct moment fed;
    enum settlement uncommitted; /* in the broker's open transaction */
    enum settlement outcome;
    struct moment settled;
    bool settled_by_proxy;

    uint64_t client_tag;
    struct moment seen;
    enum settlement wish;
    struct transaction *transaction;
    struct moment released; /* the client settled it, or closed its channel */
    struct moment wish_fed;
};

struct consumer {
    char tag[8];
    enum queue queue;
    bool no_ack;
    bool cancelled; /* as the client sees it */
    bool active;    /* as the broker sees it */
};

/* A message on its way in, frame by frame. */
struct assembly {
    amqp_method_number_t method; /* 0 between messages */
    struct message *message;     /* NULL until the header */
    struct delivery *delivery;
    uint64_t body_done;
    amqp_bytes_t exchange;
    amqp_bytes_t routing_key;
    amqp_bytes_t consumer_tag;
    uint64_t tag;
    bool mandatory;
};

enum state {
    UNOPENED,
    OPENING,
    OPEN,
    CLOSING, /* this end sent close */
    CLOSED
};

struct client_channel {
    enum state state;
    amqp_method_number_t awaited; /* the reply to its one open request, or 0 */
    bool begun;                   /* it has done something since it opened */
    bool owes_close_ok;
    bool told_to_close;
    bool misused; /* it asked for something that earns a 406 */
    bool confirming;

    uint64_t published;
    uint64_t delivered;
    struct transaction *transaction; /* the open one */
    struct transaction *committing;
    struct message *writing;
    bool header_written;
    uint32_t body_written;
    unsigned consumer_count;
    struct consumer *cancelling;
    struct assembly assembly;
};

struct broker_channel {
    enum state state;
    bool failed;
    bool confirming;
    bool transactional;
    uint64_t published;
    uint64_t delivered;
    unsigned unconfirmed;
    unsigned prefetch;
    unsigned consumer_count;
    unsigned newest_serial; /* messages before this one have been passed */
    struct assembly assembly;
};

/* One use of a channel number, from open to close. */
struct channel {
    struct link *link;
    uint16_t number;
    bool for_audit; /* the proxy opened it */
    struct channel *earlier;
    struct consumer consumers[MAX_CONSUMERS];
    struct client_channel client;
    struct broker_channel broker;
};

/* One direction of a socket. It keeps every byte that was ever written. */
struct pipe {
    struct bytes bytes;
    size_t taken;  /* out of the socket */
    size_t parsed; /* by a model */
    bool ended;    /* the writer has gone */
    bool broken;   /* the reader has gone */
    struct milestone *first_milestone;
    struct milestone *last_milestone;
};

/* What the proxy's event loop knows of one socket. */
struct socket {
    struct pipe in;
    struct pipe out;
    size_t capacity;
    bool connected;
    bool reading;
    bool at_end;
    bool write_blocked;
    bool write_failed;
    bool closed;
};

struct peer {
    enum state state;
    bool asked_to_close;
    struct channel *channels[MAX_CHANNEL + 1];
};

/* A client, its connection in the proxy, and its session on the broker. */
struct link {
    struct world *world;
    unsigned number;
    struct replica *replica;
    unsigned user;
    unsigned vhost;
    bool plain;     /* it gives the proxy no reason to change a byte */
    bool disturbed; /* a fault hit it, so it may lose what was not confirmed */
    bool abandoned; /* the client died */
    struct channel *newest_channel;

    struct peer client;
    struct peer broker;
    bool blocked;

    struct connection *connection; /* NULL once freed */
    struct socket sockets[SIDES];
    bool connecting;
    uint64_t deadline;
};

struct replica {
    struct world *world;
    struct engine *engine;
    struct store store;
    struct shared_store *shared;
    struct settings *settings; /* on the heap, so that ASan sees a use after a reload */
    uint64_t clock_lead_ms;
    struct moment forgot;
    bool in_turn;
};

/* How often the runs reached what the checks are about. */
enum sighting {
    SAW_PUBLISH,
    SAW_DROP,
    SAW_WAIT,
    SAW_TAKEOVER,
    SAW_COMMIT,
    SAW_RETRY,
    SAW_DELIVERY,
    SAW_SKIP,
    SAW_AUDIT,
    SAW_HELD_LIMIT,
    SAW_BACKPRESSURE,
    SAW_COMPARISON,
    SIGHTINGS
};

struct world {
    struct scenario scenario;
    struct random random;
    struct ledger *ledger;  /* NULL unless the run is repeated */
    struct random splitter; /* cuts each read of the repeat into pieces */
    uint64_t drops_digest;
    uint64_t counted_drops; /* by the tallies of the engines that have stopped */
    uint64_t *sightings;
    uint64_t now_ms;
    uint64_t heartbeats_due_ms;
    uint64_t order;

    struct replica replicas[MAX_REPLICAS];
    struct shared_server shared_server;
    unsigned policy_version;
    struct moment reloaded;
    bool flooding;
    bool first_lingered; /* long enough for a waiting copy to give up on it */
    uint64_t most_held;

    struct link *links[MAX_LINKS];
    unsigned link_count;
    struct message *messages[MAX_MESSAGES];
    unsigned message_count;
    struct delivery *deliveries[MAX_DELIVERIES];
    unsigned delivery_count;
};

static inline struct moment now(struct world *world)
{
    return (struct moment){++world->order, world->now_ms};
}

static inline bool happened(struct moment moment)
{
    return moment.order != 0;
}

/* True if the first has happened, and the second later or not at all. */
static inline bool before(struct moment first, struct moment second)
{
    return happened(first) && (!happened(second) || first.order < second.order);
}

static inline bool has(const struct world *world, enum feature feature)
{
    return world->scenario.has[feature];
}

/* Never true in a run without the feature. */
static inline bool strikes(struct world *world, enum feature feature, unsigned odds)
{
    return has(world, feature) && one_in(&world->random, odds);
}

#endif
