#include "proxy/core/state.h"

/* The outstanding publishes that one return could mean. */
struct twins {
    struct keymap_node node;
    size_t count;
    uint64_t last;
    uint64_t last_wanted;
    uint64_t returned_through;
};

static struct store_key match_key(uint64_t match)
{
    return (struct store_key){{match >> 1, 0}};
}

static struct twins *find_twins(const struct returns *returns, uint64_t match)
{
    struct keymap_node *node = keymap_find(&returns->twins, match_key(match));
    return node == NULL ? NULL : CONTAINER_OF(node, struct twins, node);
}

void returns_expect(struct channel *channel)
{
    if (channel->confirms.last_sent == 0)
        channel->returns.wanted_unlisted = true;
    channel->returns.last_wanted = channel->confirms.last_sent;
}

void returns_check_policy(struct channel *channel, uint64_t generation)
{
    struct returns *returns = &channel->returns;
    if (returns->policy_generation != generation && returns->policy_generation != 0)
        returns->old_policy_through = channel->confirms.last_sent;
    returns->policy_generation = generation;
}

static void index_new_publishes(struct returns *returns, const struct confirms *confirms)
{
    const struct tags *all = &confirms->sent;
    for (size_t i = tags_seek(all, returns->indexed_through + 1); i < all->end; i++) {
        const struct sent *sent = CONTAINER_OF(tags_at(all, i), struct sent, tagged);
        if (!sent->tagged.open || sent->return_match == 0)
            continue;
        struct twins *twins = find_twins(returns, sent->return_match);
        if (twins == NULL) {
            twins = must_calloc(sizeof *twins);
            twins->node.key = match_key(sent->return_match);
            keymap_add(&returns->twins, &twins->node);
        }
        twins->count++;
        twins->last = sent->tagged.tag;
        if (sent->client_wants_return)
            twins->last_wanted = sent->tagged.tag;
    }
    returns->indexed_through = confirms->last_sent;
}

bool returns_match(struct channel *channel, const struct message *returned)
{
    struct returns *returns = &channel->returns;
    const struct confirms *confirms = &channel->confirms;
    /* Until its commit-ok, returns are those of a committed transaction that had no claims. */
    const struct transaction *transaction = &channel->transaction;
    if (confirms->claim_count == 0 ||
        (transaction->state == TX_NATIVE && transaction->commits_outstanding > 0))
        return true;
    returns_check_policy(channel, returned->publish.policy_generation);
    index_new_publishes(returns, confirms);

    struct twins *twins = find_twins(returns, returned->publish.return_match);
    bool one_policy = tags_first_through(&confirms->sent, returns->old_policy_through) == NULL;
    if (twins == NULL && one_policy && returns->wanted_unlisted)
        return true;
    bool is_sure = twins != NULL && one_policy;
    if (is_sure)
        twins->returned_through = twins->last;
    else
        returns->doubted_through = confirms->last_sent;
    /* The broker routes in order, so once the last wanted one is settled, so are the earlier. */
    return (!is_sure && returns->wanted_unlisted) ||
           tags_find(&confirms->sent, is_sure ? twins->last_wanted : returns->last_wanted) != NULL;
}

bool returns_settle(struct returns *returns, const struct sent *sent)
{
    uint64_t tag = sent->tagged.tag;
    if (tag > returns->indexed_through || sent->return_match == 0)
        return false;
    struct twins *twins = find_twins(returns, sent->return_match);
    bool returned = tag <= twins->returned_through || tag <= returns->doubted_through;
    if (--twins->count == 0) {
        keymap_remove(&returns->twins, &twins->node);
        free(twins);
    }
    return returned;
}

void returns_reset(struct returns *returns)
{
    keymap_free(&returns->twins);
    *returns = (struct returns){0};
}
