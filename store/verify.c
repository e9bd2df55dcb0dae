#include "store/verify.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <lmdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static_assert(MDB_VERSION_MAJOR == 0 && MDB_VERSION_MINOR == 9 && sizeof(size_t) == 8,
              "the page layout below is that of 64-bit LMDB 0.9");

#define LMDB_MAGIC 0xBEEFC0DEU
#define NO_PAGE UINT64_MAX

enum {
    DATA_VERSION = 1,
    META_PAGES = 2,
    DEEPEST_TREE = 16,
    MOST_UNWRITTEN_PAGES = 4096, /* free pages at the end of the file may never have been written */
    PAGE_BRANCH = 1,
    PAGE_LEAF = 2,
    PAGE_OVERFLOW = 4,
    PAGE_META = 8,
    NODE_OVERFLOWS = 1
};

struct page {
    uint64_t number;
    uint16_t unused;
    uint16_t flags;
    union {
        struct {
            uint16_t lower; /* the end of the offsets */
            uint16_t upper; /* the start of the nodes */
        };
        uint32_t overflow_pages;
    };
    uint16_t offsets[];
};

struct __attribute__((packed)) node {
    uint32_t size;  /* in a branch, the low bits of the child's number */
    uint16_t flags; /* in a branch, the high bits */
    uint16_t key_size;
    uint64_t key;
};

struct tree {
    uint32_t page_bytes; /* in the free tree only */
    uint16_t flags;
    uint16_t depth;
    uint64_t branch_pages;
    uint64_t leaf_pages;
    uint64_t overflow_pages;
    uint64_t entries;
    uint64_t root;
};

struct meta {
    uint32_t magic;
    uint32_t version;
    uint64_t fixed_address;
    uint64_t map_bytes;
    struct tree free;
    struct tree main;
    uint64_t last_page;
    uint64_t transaction;
};

struct walk {
    const char *file;
    size_t page_bytes;
    uint64_t file_pages;
    const struct meta *meta;
    uint8_t *claimed; /* a bit for each page */
    struct verdict *verdict;
    bool in_free_tree;
    struct tree seen;
    uint64_t lowest_next_key;
};

size_t lmdb_page_bytes(void)
{
    size_t bytes = (size_t)sysconf(_SC_PAGESIZE);
    return bytes < LMDB_LARGEST_PAGE ? bytes : LMDB_LARGEST_PAGE;
}

static uint64_t read_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* A page with two owners would be overwritten while in use. */
static bool claim(struct walk *walk, uint64_t number)
{
    uint8_t bit = (uint8_t)(1U << number % 8);
    if (number < META_PAGES || number > walk->meta->last_page || walk->claimed[number / 8] & bit)
        return false;
    walk->claimed[number / 8] |= bit;
    return true;
}

static const struct page *claim_page(struct walk *walk, uint64_t number, uint16_t flags)
{
    if (number >= walk->file_pages || !claim(walk, number))
        return NULL;
    const struct page *page = (const struct page *)(walk->file + number * walk->page_bytes);
    return page->number == number && page->flags == flags ? page : NULL;
}

static const char *claim_overflow(struct walk *walk, uint64_t number, size_t size)
{
    const struct page *page = claim_page(walk, number, PAGE_OVERFLOW);
    if (!page || page->overflow_pages > walk->file_pages - number ||
        LMDB_PAGE_HEADER + size > page->overflow_pages * walk->page_bytes)
        return NULL;
    for (uint32_t i = 1; i < page->overflow_pages; i++)
        if (!claim(walk, number + i))
            return NULL;
    walk->seen.overflow_pages += page->overflow_pages;
    return (const char *)page + LMDB_PAGE_HEADER;
}

/* A count, then that many page numbers in falling order. */
static bool claim_free_pages(struct walk *walk, const char *list, size_t size)
{
    if (size < sizeof(uint64_t) || read_word(list) >= size / sizeof(uint64_t))
        return false;
    uint64_t previous = NO_PAGE;
    for (uint64_t i = 1; i <= read_word(list); i++) {
        uint64_t number = read_word(list + i * sizeof number);
        if (number >= previous || !claim(walk, number))
            return false;
        previous = number;
    }
    return true;
}

static const struct node *node_at(const struct page *page, size_t offset)
{
    return (const struct node *)((const char *)page + offset);
}

static size_t node_bytes(const struct page *page, const struct node *node)
{
    size_t bytes = offsetof(struct node, key) + node->key_size;
    if (page->flags == PAGE_LEAF)
        bytes += node->flags & NODE_OVERFLOWS ? sizeof(uint64_t) : node->size;
    return bytes + bytes % 2;
}

/* The number of nodes, if they fill the end of the page with no gap or overlap. Otherwise zero. */
static size_t count_nodes(const struct walk *walk, const struct page *page)
{
    if (page->lower < LMDB_PAGE_HEADER || page->lower % 2 || page->lower > page->upper ||
        page->upper > walk->page_bytes)
        return 0;
    size_t count = (page->lower - (size_t)LMDB_PAGE_HEADER) / sizeof page->offsets[0];
    bool starts[LMDB_LARGEST_PAGE];
    memset(starts, 0, walk->page_bytes);
    for (size_t i = 0; i < count; i++) {
        if (page->offsets[i] + offsetof(struct node, key) > walk->page_bytes)
            return 0;
        starts[page->offsets[i]] = true;
    }
    size_t offset = page->upper;
    for (size_t i = 0; i < count; i++) {
        if (offset >= walk->page_bytes || !starts[offset])
            return 0;
        offset += node_bytes(page, node_at(page, offset));
    }
    return offset == walk->page_bytes ? count : 0;
}

/* A branch's key may equal the next leaf's. A leaf's key is below all that follow. */
static bool key_is_in_order(struct walk *walk, const struct node *node, bool in_leaf)
{
    if (node->key_size != sizeof node->key)
        return false;
    uint64_t key = walk->in_free_tree ? node->key : be64toh(node->key);
    if (key < walk->lowest_next_key || key == UINT64_MAX)
        return false;
    walk->lowest_next_key = key + in_leaf;
    return true;
}

static bool check_entry(struct walk *walk, const struct node *node)
{
    if (node->flags & ~NODE_OVERFLOWS || !key_is_in_order(walk, node, true))
        return false;
    const char *value = (const char *)(node + 1);
    if (node->flags & NODE_OVERFLOWS)
        value = claim_overflow(walk, read_word(value), node->size);
    if (!value)
        return false;
    walk->seen.entries++;
    if (walk->in_free_tree)
        return node->key > 0 && node->key <= walk->meta->transaction &&
               claim_free_pages(walk, value, node->size);
    if (walk->seen.entries == 1) {
        walk->verdict->first_value = value;
        walk->verdict->first_size = node->size;
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST_TREE */
static bool check_page(struct walk *walk, uint64_t number, unsigned depth)
{
    bool is_leaf = depth == 1;
    const struct page *page = claim_page(walk, number, is_leaf ? PAGE_LEAF : PAGE_BRANCH);
    size_t count = page ? count_nodes(walk, page) : 0;
    if (count < (is_leaf || walk->in_free_tree ? 1U : 2U))
        return false;
    walk->seen.leaf_pages += is_leaf;
    walk->seen.branch_pages += !is_leaf;
    for (size_t i = 0; i < count; i++) {
        const struct node *node = node_at(page, page->offsets[i]);
        bool sound =
            is_leaf ? check_entry(walk, node)
                    : (i == 0 || key_is_in_order(walk, node, false)) &&
                          check_page(walk, (uint64_t)node->flags << 32 | node->size, depth - 1);
        if (!sound)
            return false;
    }
    return true;
}

static bool check_tree(struct walk *walk, const struct tree *tree)
{
    walk->in_free_tree = tree == &walk->meta->free;
    walk->seen = (struct tree){0};
    walk->lowest_next_key = 0;
    if (tree->flags != (walk->in_free_tree ? MDB_INTEGERKEY : 0) || tree->depth > DEEPEST_TREE)
        return false;
    if (tree->depth == 0 ? tree->root != NO_PAGE : !check_page(walk, tree->root, tree->depth))
        return false;
    return walk->seen.entries == tree->entries && walk->seen.leaf_pages == tree->leaf_pages &&
           walk->seen.branch_pages == tree->branch_pages &&
           walk->seen.overflow_pages == tree->overflow_pages;
}

/* Transactions write the two meta pages in turn. Returns the later one. */
static const struct meta *pick_meta(const struct walk *walk)
{
    const struct meta *metas[META_PAGES];
    for (size_t i = 0; i < META_PAGES; i++) {
        const struct page *page = (const struct page *)(walk->file + i * walk->page_bytes);
        metas[i] = (const struct meta *)page->offsets;
        if (page->flags != PAGE_META || metas[i]->magic != LMDB_MAGIC ||
            metas[i]->free.page_bytes != walk->page_bytes || metas[i]->fixed_address)
            return NULL;
    }
    if (metas[0]->version != metas[1]->version)
        return NULL;
    walk->verdict->newer_lmdb = metas[0]->version > DATA_VERSION;
    size_t later = metas[1]->transaction > metas[0]->transaction;
    uint64_t transaction = metas[later]->transaction;
    if (metas[0]->version != DATA_VERSION || transaction % 2 != later ||
        transaction - metas[!later]->transaction != (transaction > 0))
        return NULL;
    return metas[later];
}

int verify_lmdb(const void *file, size_t size, struct verdict *verdict)
{
    *verdict = (struct verdict){0};
    struct walk walk = {.file = file, .page_bytes = lmdb_page_bytes(), .verdict = verdict};
    walk.file_pages = size / walk.page_bytes;
    walk.meta = walk.file_pages >= META_PAGES ? pick_meta(&walk) : NULL;
    if (!walk.meta || walk.meta->last_page < META_PAGES - 1 ||
        walk.meta->last_page > walk.file_pages + MOST_UNWRITTEN_PAGES)
        return 0;
    walk.claimed = calloc(walk.meta->last_page / 8 + 1, 1);
    if (!walk.claimed)
        return ENOMEM;
    verdict->sound = check_tree(&walk, &walk.meta->main) && check_tree(&walk, &walk.meta->free);
    free(walk.claimed);
    return 0;
}
