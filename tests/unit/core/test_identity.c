#include "proxy/core/identity.h"

#include "proxy/amqp/reader.h"

#include <openssl/sha.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct scope publish_scope(unsigned parts, const char *exchange, const char *routing_key)
{
    struct address address = {text_of("app"), text_of("/"), text_of(exchange),
                              text_of(routing_key)};
    return identity_publish_scope(parts, &address);
}

static void assert_key(struct scope scope, uint64_t first, uint64_t second)
{
    struct store_key key = identity_key(scope, text_of("123e4567-e89b-12d3-a456-426614174000"));
    assert_int_equal(key.words[0], first);
    assert_int_equal(key.words[1], second);
}

/* Computed with Python's hashlib. If one changes, every stored window is forgotten at the upgrade,
 * and old and new replicas stop seeing each other's ids. */
static void fingerprints_are_pinned(void **state)
{
    (void)state;
    struct scope usual = publish_scope(SCOPE_DEFAULT, "orders", "created");
    assert_key(usual, 0x6e4fe987dc4ad96e, 0x3bac9f461d66e761);
    assert_key(publish_scope(SCOPE_VHOST | SCOPE_EXCHANGE, "orders", "created"), 0x9fbdb86cdf5b5fe5,
               0xa6c152834e097709);
    assert_key(identity_narrow(usual, text_of("CC"), text_of("copy")), 0x57c5395d4e2bcbe2,
               0x4e43c6b0c81dbdee);
    assert_key(identity_delivery_scope(STORE_RECEIVED, text_of("/"), text_of("")),
               0x978bf0c6bf8d2251, 0xc96c6bcfe3d79015);
    assert_key(identity_delivery_scope(STORE_CONSUMED, text_of("/"), text_of("work")),
               0x413ada11b4cc7133, 0xd3da41cb5c987b30);
}

/* Short ids take a path of their own, with padding that is written by hand. */
static void a_key_is_sha256_at_every_length(void **state)
{
    (void)state;
    struct scope scope = publish_scope(SCOPE_DEFAULT, "", "work");
    uint8_t input[16 + 300];
    for (size_t i = 0; i < sizeof input; i++)
        input[i] = (uint8_t)(i * 16);
    store_integer(input, 8, scope.digest.words[0]);
    store_integer(input + 8, 8, scope.digest.words[1]);
    for (size_t size = 0; size <= sizeof input - 16; size++) {
        uint8_t digest[SHA256_DIGEST_LENGTH];
        SHA256(input, 16 + size, digest);
        struct store_key key = identity_key(scope, (struct text){input + 16, size});
        assert_int_equal(key.words[0], load_integer(digest, 8));
        assert_int_equal(key.words[1], load_integer(digest + 8, 8));
    }
}

static void parts_do_not_run_together(void **state)
{
    (void)state;
    struct scope scope = publish_scope(SCOPE_DEFAULT, "ab", "c");
    assert_false(store_key_equal(scope.digest, publish_scope(SCOPE_DEFAULT, "a", "bc").digest));
    assert_false(store_key_equal(publish_scope(SCOPE_EXCHANGE, "a", "").digest,
                                 publish_scope(SCOPE_ROUTING_KEY, "", "a").digest));
    assert_false(store_key_equal(identity_narrow(scope, text_of("B"), text_of("CC")).digest,
                                 identity_narrow(scope, text_of("BCC"), text_of("")).digest));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fingerprints_are_pinned),
        cmocka_unit_test(a_key_is_sha256_at_every_length),
        cmocka_unit_test(parts_do_not_run_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
