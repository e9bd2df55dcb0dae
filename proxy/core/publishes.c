#include "proxy/core/publishes.h"

#include "proxy/core/claims.h"
#include "proxy/core/received.h"
#include "proxy/core/retries.h"
#include "proxy/core/state.h"

/* For an id that the application has received: whether this publish is anything but the producer
 * repeating the first, whose detail is given. */
static bool is_deliberate(const struct message *message, uint64_t first_detail)
{
    return message->publish.held_here || message->headers_digest != (first_detail & DETAIL_HEADERS);
}

static enum verdict judge_against_record(struct message *message, const struct store_record *record)
{
    /* A copy that waited for the confirm came before any delivery that it doesn't know of. */
    bool received =
        message->publish.marked || ((record->detail & DETAIL_DELIVERED) != 0 && !message->waited);
    if (received && !message->publish.drop_republishes && is_deliberate(message, record->detail))
        return pass_as(message, REASON_REPUBLISH);
    message->age_ms = record->age_ms;
    return VERDICT_DROP;
}

/* In the broker's own transaction the two share one fate, provided that they share their route. */
static bool repeats_within_transaction(const struct channel *channel, const struct message *message)
{
    const struct claim *first = message->blocker;
    return first != NULL && first->channel == channel && channel->transaction.state == TX_NATIVE &&
           first->forwarded;
}

static enum verdict judge_id(struct channel *channel, struct message *message)
{
    struct engine *engine = channel->connection->engine;
    struct store_record record;
    if (claim_find_record(engine, message, &record))
        return judge_against_record(message, &record);
    if (message->publish.marked && !message->publish.drop_republishes) {
        const struct claim *first = claim_find(engine, message->key);
        if (first == NULL ? message->publish.received : is_deliberate(message, first->detail))
            return pass_as(message, REASON_REPUBLISH);
    }

    enum contest contest = claim_contest(channel, message);
    if (contest == CONTEST_WON)
        return pass_as(message, REASON_FIRST);
    if (contest == CONTEST_LOST)
        return VERDICT_DROP;
    message->outcome = REASON_UNSURE;
    if (contest == CONTEST_UNSURE || (message->observe && claim_is_contested(message)))
        return VERDICT_PASS;
    if (repeats_within_transaction(channel, message))
        return message->blocker->route_hash == message->publish.route_hash ? VERDICT_DROP
                                                                           : VERDICT_PASS;
    return VERDICT_WAIT;
}

enum verdict publish_judge(struct channel *channel, struct message *message)
{
    if (channel->state != CHANNEL_OPEN)
        return channel->state == CHANNEL_FAILED ? VERDICT_DISCARD : VERDICT_PASS;
    enum verdict verdict = message->reason == REASON_FIRST ? judge_id(channel, message)
                                                           : pass_as(message, message->reason);
    if (verdict == VERDICT_DROP && message->observe)
        verdict = pass_as(message, REASON_OBSERVED);
    return verdict != VERDICT_DROP && !retry_carry_mark(message) ? VERDICT_WAIT : verdict;
}

static void forward(struct channel *channel, struct message *message, struct client_tag tag,
                    uint8_t *method_frame)
{
    if (message->publish.republished_keys != 0)
        received_republished(channel->connection->engine, message);
    struct claim *claim = message_pass(channel, message);
    if (claim != NULL)
        retry_note_attempt(channel->connection->engine, message);

    /* Without a tag, its return could be taken for that of a later twin. An emulated commit waits
     * for confirms, and so does the record of an ack behind a publish. */
    bool may_have_twins = message->envelope.mandatory && message->reason == REASON_FIRST;
    if (claim != NULL || may_have_twins || channel->transaction.state == TX_EMULATED_COMMITTING ||
        channel->unacked.mapped)
        confirms_require(channel);
    if (claim != NULL && !message->publish.false_returns)
        envelope_set_mandatory(&message->envelope, method_frame);
    confirms_forwarded(channel, message, tag, claim);
}

struct fate publish_conclude(struct channel *channel, struct message *message, enum verdict verdict,
                             uint8_t *method_frame)
{
    if (channel->state != CHANNEL_OPEN)
        return (struct fate){.disposition = verdict == VERDICT_PASS ? FORWARD : SKIP};
    const struct held *held = message->held;
    struct client_tag tag =
        held != NULL && held->place != PLACE_QUEUE ? held->tag : confirms_next_tag(channel);
    if (verdict == VERDICT_PASS) {
        forward(channel, message, tag, method_frame);
        return (struct fate){.disposition = FORWARD};
    }
    channel->confirms.diverged = true;
    message_report_duplicate(channel, message);
    return (struct fate){audit_wants(channel->connection, message) ? AUDIT : SKIP, tag};
}
