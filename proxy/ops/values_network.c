/* Values that name a place on the network. */
#include "proxy/ops/options.h"
#include "proxy/ops/units.h"

#include <amqp.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

struct endpoint_name endpoint_name(const struct endpoint *endpoint)
{
    struct endpoint_name name;
    bool ipv6 = strchr(endpoint->host, ':') != NULL;
    snprintf(name.text, sizeof name.text, ipv6 ? "[%s]:%u" : "%s:%u", endpoint->host,
             endpoint->port);
    return name;
}

static bool set_endpoint(struct endpoint *endpoint, const char *host, uint64_t port, bool tls)
{
    size_t length = strlen(host);
    if (length == 0 || length >= sizeof endpoint->host || port == 0 || port > UINT16_MAX)
        return false;
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)host[i]) && strchr(".-_:%", host[i]) == NULL)
            return false;
    *endpoint = (struct endpoint){.port = (uint16_t)port, .tls = tls};
    memcpy(endpoint->host, host, length + 1);
    return true;
}

static bool parse_address(char *host, struct endpoint *endpoint)
{
    char *colon = strrchr(host, ':');
    uint64_t port;
    if (colon == NULL || !parse_count(colon + 1, &port))
        return false;
    *colon = '\0';
    if (host[0] == '[' && colon[-1] == ']') {
        colon[-1] = '\0';
        return set_endpoint(endpoint, host + 1, port, false);
    }
    return strchr(host, ':') == NULL &&
           set_endpoint(endpoint, *host == '\0' ? "0.0.0.0" : host, port, false);
}

bool value_address(const struct value *value, struct problem *takes)
{
    return parse_address(value->text, value->field) ||
           problem_set(takes, "HOST:PORT, such as 127.0.0.1:5673 or [::1]:5673, with a port from 1 "
                              "to 65535");
}

bool value_address_or_off(const struct value *value, struct problem *takes)
{
    *(struct endpoint *)value->field = (struct endpoint){.port = 0};
    return option_name_is(value->text, "off") || value_address(value, takes) ||
           problem_set(takes, "off or %s", takes->text);
}

/* Like strsep, but a comma inside a password separates nothing. */
static char *next_url(char **rest)
{
    char *url = *rest;
    *rest = NULL;
    for (char *comma = strchr(url, ','); comma != NULL; comma = strchr(comma + 1, ',')) {
        char *next = comma + 1 + strspn(comma + 1, " \t");
        if (strncasecmp(next, "amqp://", 7) == 0 || strncasecmp(next, "amqps://", 8) == 0) {
            *comma = '\0';
            *rest = next;
            break;
        }
    }
    return trim(url);
}

static bool parse_upstream(char *url, struct endpoint *endpoint, struct login *login)
{
    for (char *at = url; isalpha((unsigned char)*at); at++)
        *at = (char)tolower((unsigned char)*at);
    /* rabbitmq-c would read an empty host, as an unset variable leaves it, as localhost. */
    const char *authority = strstr(url, "://");
    if (authority == NULL)
        return false;
    const char *credentials_end = strrchr(authority, '@');
    const char *host = credentials_end != NULL ? credentials_end + 1 : authority + 3;
    if (strchr(":/", *host) != NULL)
        return false;

    struct amqp_connection_info parts;
    if (amqp_parse_url(url, &parts) != AMQP_STATUS_OK)
        return false;
    const char *vhost = *parts.vhost == '\0' ? "/" : parts.vhost;
    bool names_login = credentials_end != NULL || strcmp(vhost, "/") != 0;
    *login = (struct login){names_login ? parts.user : NULL, parts.password, vhost};
    return set_endpoint(endpoint, parts.host, (uint64_t)parts.port, parts.ssl);
}

bool value_upstreams(const struct value *value, struct problem *takes)
{
    struct settings *settings = value->settings;
    size_t *count = value->field;
    for (char *rest = value->text; rest != NULL; (*count)++) {
        if (*count == MAX_UPSTREAMS)
            return problem_set(takes, "at most %d URLs", MAX_UPSTREAMS);
        if (!parse_upstream(next_url(&rest), &settings->upstreams[*count],
                            &settings->logins[*count]))
            return problem_set(takes, "amqp://HOST[:PORT] or amqps://HOST[:PORT], with no query; "
                                      "a user, password or vhost in it must be percent-encoded");
    }
    return true;
}

bool value_redis_url(const struct value *value, struct problem *takes)
{
    const char *url = *value->text == '\0' ? NULL : value->text;
    const char *flaw = url != NULL ? shared_url_problem(url) : NULL;
    *(const char **)value->field = url;
    return flaw == NULL ||
           problem_set(takes, "redis://HOST[:PORT][/DB] or rediss://HOST[:PORT][/DB]: %s", flaw);
}
