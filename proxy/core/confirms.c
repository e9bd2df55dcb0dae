#include "proxy/core/claims.h"
#include "proxy/core/state.h"

/* How long a drop's ack waits to share a write with the confirms of the publishes before it. */
#define DROP_ACK_DELAY_MS 5

struct owed {
    struct tagged tagged;
    amqp_method_number_t answer; /* 0 until it is known */
};

void confirms_init(struct confirms *confirms)
{
    *confirms = (struct confirms){.sent = tags_of_size(sizeof(struct sent)),
                                  .owed = tags_of_size(sizeof(struct owed))};
}

void confirms_client_selected(struct channel *channel)
{
    channel->confirms.client_confirms = true;
    channel->confirms.broker_confirms = true;
}

void confirms_require(struct channel *channel)
{
    struct confirms *confirms = &channel->confirms;
    if (confirms->broker_confirms || transaction_is_native(&channel->transaction))
        return;
    confirms->broker_confirms = true;
    confirms->diverged = true;
    channel_emit_method(channel, BROKER, AMQP_CONFIRM_SELECT_METHOD,
                        &(amqp_confirm_select_t){.nowait = 1});
}

struct client_tag confirms_next_tag(struct channel *channel)
{
    struct confirms *confirms = &channel->confirms;
    if (!confirms->client_confirms)
        return (struct client_tag){0};
    struct owed *owed = tags_add(&confirms->owed, ++confirms->last_owed);
    owed->answer = 0;
    return (struct client_tag){confirms->last_owed};
}

void confirms_forwarded(struct channel *channel, const struct message *message,
                        struct client_tag tag, struct claim *claim)
{
    struct confirms *confirms = &channel->confirms;
    bool is_numbered = confirms->broker_confirms || channel->transaction.state == TX_NATIVE;
    bool client_wants_return = message->envelope.mandatory;
    if (message->publish.return_match != 0)
        returns_check_policy(channel, message->publish.policy_generation);
    confirms->last_sent += is_numbered;
    if (client_wants_return)
        returns_expect(channel);

    bool is_awaited = channel->transaction.state == TX_EMULATED_COMMITTING ||
                      (channel->unacked.mapped && !channel->connection->budget.tight);
    if (!is_numbered || (claim == NULL && tag.n == 0 && !client_wants_return && !is_awaited))
        return;
    struct sent *sent = tags_add(&confirms->sent, confirms->last_sent);
    sent->client_tag = tag;
    sent->claim = claim;
    sent->return_match = message->publish.return_match;
    sent->client_wants_return = client_wants_return;
    channel->connection->budget.entries++;
    if (claim != NULL) {
        claim->forwarded = true;
        confirms->claim_count++;
    }
}

static void send_run(struct channel *channel)
{
    struct frame_space space;
    struct settlement *run = &channel->confirms.run;
    if (run->tag != 0)
        channel_emit(channel, CLIENT, encode_settlement(&space, channel->number, *run));
    *run = (struct settlement){0};
}

/* The lowest open tags join one answer, which can say `multiple` as no lower tag is open. */
static void answer(struct channel *channel, struct client_tag tag, amqp_method_number_t method)
{
    struct confirms *confirms = &channel->confirms;
    struct owed *owed = tags_first(&confirms->owed);
    if (owed->tagged.tag != tag.n || !confirms->diverged) {
        owed = tags_find(&confirms->owed, tag.n);
        owed->answer = method;
        if (confirms->diverged)
            buffer_append(&confirms->strays, (struct text){(const uint8_t *)&tag, sizeof tag});
        else
            tags_close(&confirms->owed, &owed->tagged);
        return;
    }
    for (owed->answer = method; owed != NULL && owed->answer != 0;
         owed = tags_first(&confirms->owed)) {
        if (confirms->run.method != owed->answer)
            send_run(channel);
        confirms->run = (struct settlement){
            .method = owed->answer, .tag = owed->tagged.tag, .multiple = confirms->run.tag != 0};
        tags_close(&confirms->owed, &owed->tagged);
    }
}

void confirms_dropped(struct channel *channel, struct client_tag tag)
{
    struct connection *connection = channel->connection;
    answer(channel, tag, AMQP_BASIC_ACK_METHOD);
    if (channel->confirms.run.tag != 0)
        channel_ready(channel);
    else
        connection_wake_at(connection, connection->engine->now_ms + DROP_ACK_DELAY_MS);
}

void confirms_flush(struct channel *channel)
{
    struct confirms *confirms = &channel->confirms;
    send_run(channel);
    for (struct client_tag tag; confirms->strays.size > 0;) {
        memcpy(&tag, buffer_bytes(&confirms->strays), sizeof tag);
        buffer_consume(&confirms->strays, sizeof tag);
        struct owed *owed = tags_find(&confirms->owed, tag.n);
        if (owed == NULL)
            continue;
        confirms->run = (struct settlement){.method = owed->answer, .tag = tag.n};
        send_run(channel);
        tags_close(&confirms->owed, &owed->tagged);
    }
}

static void close_sent(struct channel *channel, struct sent *sent, bool accepted)
{
    struct confirms *confirms = &channel->confirms;
    if (returns_settle(&channel->returns, sent))
        accepted = false;
    if (sent->claim != NULL) {
        confirms->claim_count--;
        channel->connection->engine->tally.unconfirmed += !accepted;
        (accepted ? claim_accept : claim_release)(sent->claim);
    }
    channel->connection->budget.entries--;
    tags_close(&confirms->sent, &sent->tagged);
}

static void settle(struct channel *channel, struct sent *sent, amqp_method_number_t method)
{
    channel->confirms.nacked |= method != AMQP_BASIC_ACK_METHOD;
    if (sent->client_tag.n != 0)
        answer(channel, sent->client_tag, method);
    close_sent(channel, sent, method == AMQP_BASIC_ACK_METHOD);
}

/* The index was read for these ids a round trip ago, but that has often left the cache. */
static void prefetch_claim(const struct channel *channel, size_t ahead)
{
    const struct sent *sent = tags_ahead(&channel->confirms.sent, ahead);
    if (sent != NULL && sent->claim != NULL)
        store_prefetch(channel->connection->engine->store, sent->claim->node.key);
}

static void settle_through(struct channel *channel, uint64_t through, amqp_method_number_t method)
{
    for (size_t ahead = 0; ahead < PREFETCH_AHEAD; ahead++)
        prefetch_claim(channel, ahead);
    for (struct sent *sent;
         (sent = tags_first_through(&channel->confirms.sent, through)) != NULL;) {
        prefetch_claim(channel, PREFETCH_AHEAD);
        settle(channel, sent, method);
    }
}

void confirms_from_broker(struct channel *channel, const struct frame *frame,
                          struct settlement settlement)
{
    struct confirms *confirms = &channel->confirms;
    struct sent *sent;
    if (settlement.multiple)
        settle_through(channel, settlement.tag == 0 ? confirms->last_sent : settlement.tag,
                       settlement.method);
    else if ((sent = tags_find(&confirms->sent, settlement.tag)) != NULL)
        settle(channel, sent, settlement.method);

    channel->returns.wanted_unlisted = false;
    if (!confirms->diverged)
        connection_forward(channel->connection, BROKER, frame_text(frame));
    unacked_publishes_settled(channel);
    channel_ready(channel);
}

void confirms_cut_short(struct channel *channel)
{
    struct sent *sent = tags_find(&channel->confirms.sent, channel->confirms.last_sent);
    if (sent != NULL)
        close_sent(channel, sent, false);
    unacked_publishes_settled(channel);
}

void confirms_settle_all(struct channel *channel, bool accepted)
{
    for (struct sent *sent; (sent = tags_first(&channel->confirms.sent)) != NULL;)
        close_sent(channel, sent, accepted);
}

void confirms_trim(struct confirms *confirms)
{
    tags_trim(&confirms->sent);
    tags_trim(&confirms->owed);
    buffer_shrink(&confirms->strays);
}

void confirms_reset(struct channel *channel)
{
    struct confirms *confirms = &channel->confirms;
    confirms_settle_all(channel, false);
    returns_reset(&channel->returns);
    free(confirms->sent.entries);
    free(confirms->owed.entries);
    buffer_free(&confirms->strays);
    confirms_init(confirms);
    channel->lanes[CLIENT].fate.ack.n = 0;
}
