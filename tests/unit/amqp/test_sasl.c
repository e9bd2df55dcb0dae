#include "proxy/amqp/sasl.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEXT(literal) ((struct text){(const uint8_t *)(literal), sizeof(literal) - 1})

static void assert_user(struct login login, const char *user)
{
    assert_int_equal(login.kind, LOGIN_USER);
    assert_true(text_is(login.user, user));
}

static void plain_names_the_user_not_the_authorisation_id(void **state)
{
    (void)state;
    assert_user(sasl_login(TEXT("PLAIN"), TEXT("\0app\0secret")), "app");
    assert_user(sasl_login(TEXT("PLAIN"), TEXT("app\0guest\0secret")), "guest");
}

static void amqplain_names_the_user_in_any_order(void **state)
{
    (void)state;
    assert_user(sasl_login(TEXT("AMQPLAIN"), TEXT("\10PASSWORDS\0\0\0\1x\5LOGINS\0\0\0\5guest")),
                "guest");
}

static void an_unclear_login_names_nobody_and_keeps_its_password(void **state)
{
    (void)state;
    const struct text cases[][2] = {
        {TEXT("PLAIN"), TEXT("")},
        {TEXT("PLAIN"), TEXT("app\0secret")},
        {TEXT("AMQPLAIN"), TEXT("\5LOGINS\0\0\0\3app\5LOGINS\0\0\0\5guest")},
        {TEXT("AMQPLAIN"), TEXT("\5LOGINS\0\0\0\3app\1k?")},
        {TEXT("SCRAM-SHA-256"), TEXT("secret")},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct login login = sasl_login(cases[i][0], cases[i][1]);
        assert_int_equal(login.kind, LOGIN_UNKNOWN);
        assert_true(text_equal(login.user, cases[i][0]));
    }
}

static void amqp_1_0_is_read_in_its_short_and_long_forms(void **state)
{
    (void)state;
    assert_user(sasl_init_login(TEXT("\0\0\0\x1f\2\1\0\0"
                                     "\0\x53\x41\xc0\x12\2\xa3\5PLAIN\xa0\10\0guest\0p")),
                "guest");
    assert_user(sasl_init_login(TEXT("\0\0\0\x36\3\1\0\0\0\0\0\0"
                                     "\0\x80\0\0\0\0\0\0\0\x41\xd0\0\0\0\x1b\0\0\0\2"
                                     "\xb3\0\0\0\5PLAIN\xb0\0\0\0\10\0guest\0p")),
                "guest");
    assert_int_equal(
        sasl_init_login(TEXT("\0\0\0\x19\2\1\0\0\0\x53\x41\xc0\x0c\1\xa3\11ANONYMOUS")).kind,
        LOGIN_ANONYMOUS);
}

static void protocol_headers_are_told_apart(void **state)
{
    (void)state;
    assert_int_equal(protocol_of(TEXT("AMQP\0\0\11\1").bytes), PROTOCOL_0_9_1);
    assert_int_equal(protocol_of(TEXT("AMQP\3\1\0\0").bytes), PROTOCOL_1_0_SASL);
    assert_int_equal(protocol_of(TEXT("AMQP\0\1\0\0").bytes), PROTOCOL_OTHER_AMQP);
    assert_int_equal(protocol_of(TEXT("\x16\3\1\2\0\1\0\1").bytes), PROTOCOL_TLS);
    assert_int_equal(protocol_of(TEXT("GET / HT").bytes), PROTOCOL_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_names_the_user_not_the_authorisation_id),
        cmocka_unit_test(amqplain_names_the_user_in_any_order),
        cmocka_unit_test(an_unclear_login_names_nobody_and_keeps_its_password),
        cmocka_unit_test(amqp_1_0_is_read_in_its_short_and_long_forms),
        cmocka_unit_test(protocol_headers_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
