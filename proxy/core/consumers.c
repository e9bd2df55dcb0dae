#include "proxy/core/state.h"
#include "proxy/core/waiting.h"

/* In the budget's entries. */
#define CONSUMER_COST 2

static struct store_key tag_key(struct text tag)
{
    return keymap_key(tag, 0);
}

static struct store_key unnamed_key(uint64_t number)
{
    return (struct store_key){{number, 0}};
}

struct store_key consumer_key(const struct envelope *envelope)
{
    return tag_key(envelope->consumer_tag);
}

static struct consumer *find_by_key(const struct channel *channel, struct store_key key)
{
    struct keymap_node *node = keymap_find(&channel->consumers.by_tag, key);
    return node == NULL ? NULL : CONTAINER_OF(node, struct consumer, node);
}

static void remove_consumer(struct channel *channel, struct store_key key)
{
    struct consumer *consumer = find_by_key(channel, key);
    if (consumer == NULL)
        return;
    keymap_remove(&channel->consumers.by_tag, &consumer->node);
    channel->connection->budget.entries -= CONSUMER_COST;
    free(consumer);
}

static bool takes_direct_replies(const struct consumer *consumer)
{
    return text_is(name_text(&consumer->queue), "amq.rabbitmq.reply-to");
}

static void describe(const struct channel *channel, const struct subscription *subscription,
                     struct consumer *consumer)
{
    consumer->generation = 0;
    consumer->no_ack = subscription->no_ack;
    name_set(&consumer->queue, subscription->queue.size > 0
                                   ? subscription->queue
                                   : name_text(&channel->consumers.last_declared));
}

static bool subscribe_getter(struct channel *channel, const struct subscription *subscription)
{
    struct consumers *consumers = &channel->consumers;
    if (consumers->getter == NULL)
        consumers->getter = must_calloc(sizeof *consumers->getter);
    struct consumer *getter = consumers->getter;
    bool is_same = getter->no_ack == subscription->no_ack &&
                   text_equal(name_text(&getter->queue), subscription->queue);
    /* A reply doesn't name its queue, and a skipped one is asked for again out of turn. */
    if (consumers->gets_outstanding > 0 && (!is_same || channel_may_filter(channel)) &&
        channel_may_wait(channel))
        return false;
    if (!is_same)
        describe(channel, subscription, getter);
    consumers->gets_outstanding++;
    return true;
}

bool consumers_subscribe(struct channel *channel, const struct frame *frame)
{
    struct consumers *consumers = &channel->consumers;
    struct subscription subscription;
    if (!decode_subscription(frame, &subscription))
        return true;
    if (frame_method(frame) == AMQP_BASIC_GET_METHOD)
        return subscribe_getter(channel, &subscription);

    struct consumer *consumer = must_calloc(sizeof *consumer);
    describe(channel, &subscription, consumer);
    consumer->drains_queue = consumer->no_ack && !takes_direct_replies(consumer);
    channel->connection->consumes_without_acks |= consumer->drains_queue;
    consumer->node.key = subscription.consumer_tag.size > 0
                             ? tag_key(subscription.consumer_tag)
                             : unnamed_key(++consumers->unnamed_asked);
    remove_consumer(channel, consumer->node.key);
    keymap_add(&consumers->by_tag, &consumer->node);
    channel->connection->budget.entries += CONSUMER_COST;
    return true;
}

void consumers_name(struct channel *channel, const struct frame *frame)
{
    struct consumers *consumers = &channel->consumers;
    struct text tag;
    if (consumers->unnamed_named == consumers->unnamed_asked || !decode_leading_name(frame, &tag) ||
        keymap_find(&consumers->by_tag, tag_key(tag)) != NULL)
        return;
    struct keymap_node *node =
        keymap_find(&consumers->by_tag, unnamed_key(++consumers->unnamed_named));
    keymap_remove(&consumers->by_tag, node);
    node->key = tag_key(tag);
    keymap_add(&consumers->by_tag, node);
}

static struct consumer *named_consumer(const struct channel *channel, const struct frame *frame)
{
    struct text tag;
    return decode_leading_name(frame, &tag) ? find_by_key(channel, tag_key(tag)) : NULL;
}

void consumers_client_cancels(struct channel *channel, const struct frame *frame)
{
    struct consumer *consumer = named_consumer(channel, frame);
    if (consumer == NULL || !cancel_is_nowait(frame))
        return;
    if (!channel->unacked.mapped &&
        !policy_filters_queue(channel->connection->engine->policy, name_text(&consumer->queue))) {
        remove_consumer(channel, consumer->node.key);
    } else if (!consumer->cancel_ok_unasked) {
        /* Only the reply tells which delivery is the consumer's last. */
        consumer->cancel_ok_unasked = true;
        cancel_clear_nowait(frame);
    }
}

bool consumers_broker_cancels(struct channel *channel, const struct frame *frame)
{
    struct consumer *consumer = named_consumer(channel, frame);
    bool is_reply = frame_method(frame) == AMQP_BASIC_CANCEL_OK_METHOD;
    bool unasked = consumer != NULL && consumer->cancel_ok_unasked;
    if (consumer != NULL && !consumer->ending && lane_has_parked(&channel->lanes[BROKER])) {
        consumer->ending = true;
        waiting_wake_all(channel, BROKER);
        return false;
    }
    if (consumer != NULL && (is_reply || !unasked))
        remove_consumer(channel, consumer->node.key);
    if (!(is_reply && unasked))
        connection_forward(channel->connection, BROKER, frame_text(frame));
    return true;
}

void consumers_queue_deleted(struct channel *channel, const struct frame *frame)
{
    struct reader arguments = frame_arguments(frame);
    read_u16(&arguments);
    struct text queue = read_short_string(&arguments);
    struct keymap *all = &channel->consumers.by_tag;
    if (channel->consumers.unnamed_named != channel->consumers.unnamed_asked)
        return;
    for (size_t i = 0; i < all->bucket_count; i++) {
        for (struct keymap_node *node = all->buckets[i], *next; node != NULL; node = next) {
            struct consumer *consumer = CONTAINER_OF(node, struct consumer, node);
            next = node->next;
            /* Each goes at the deletion after its own, as its last deliveries may be on their way.
             */
            if (consumer->queue_deleted && !consumer->cancel_ok_unasked)
                remove_consumer(channel, node->key);
            else
                consumer->queue_deleted |= text_equal(name_text(&consumer->queue), queue);
        }
    }
}

void consumers_get_answered(struct channel *channel)
{
    channel->consumers.gets_outstanding -= channel->consumers.gets_outstanding > 0;
    if (lane_has(&channel->lanes[CLIENT], PLACE_QUEUE))
        channel_ready(channel);
}

void consumers_get_again(struct channel *channel)
{
    const struct consumer *getter = channel->consumers.getter;
    channel_emit_method(channel, BROKER, AMQP_BASIC_GET_METHOD,
                        &(amqp_basic_get_t){.queue = text_as_amqp_bytes(name_text(&getter->queue)),
                                            .no_ack = getter->no_ack});
}

static void apply_policy(struct connection *connection, struct consumer *consumer)
{
    struct text queue = name_text(&consumer->queue);
    consumer->generation = connection->engine->policy_generation;
    consumer->row = NULL;
    /* Direct replies only look as if they shared a queue. */
    if (queue.size == 0 || takes_direct_replies(consumer) ||
        !policy_filters_queue(connection->engine->policy, queue))
        return;
    consumer->row = queue_row(connection, queue);
    consumer->scope = identity_delivery_scope(STORE_CONSUMED, name_text(&connection->vhost), queue);
}

struct consumer *consumer_find(struct channel *channel, const struct message *delivery)
{
    struct consumer *consumer = delivery->envelope.method == AMQP_BASIC_DELIVER_METHOD
                                    ? find_by_key(channel, delivery->delivery.consumer)
                                    : channel->consumers.getter;
    if (consumer != NULL && consumer->generation != channel->connection->engine->policy_generation)
        apply_policy(channel->connection, consumer);
    return consumer;
}

void consumers_reset(struct channel *channel)
{
    struct consumers *consumers = &channel->consumers;
    channel->connection->budget.entries -= CONSUMER_COST * consumers->by_tag.count;
    keymap_free(&consumers->by_tag);
    free(consumers->getter);
    *consumers = (struct consumers){0};
}
