#include "proxy/ops/options.h"

#include "proxy/ops/memory.h"
#include "proxy/ops/units.h"

#include <ctype.h>
#include <stdio.h>

#define FIELD(member) offsetof(struct settings, member)

/* Choices are in the order of their enums. */
const char *const mode_names[] = {"drop", "observe", "off", NULL};
static const char *const proxy_protocols[] = {"off", "v1", "v2", NULL};
static const char *const log_formats[] = {"text", "json", NULL};

static const struct value_type mode = {value_choice, .choices = mode_names};
static const struct value_type proxy_protocol = {value_choice, .choices = proxy_protocols};
static const struct value_type log_format = {value_choice, .choices = log_formats};
static const struct value_type log_level = {value_choice, .choices = log_level_names};
static const struct value_type window = {value_duration, .min = 1, .max = 365 * DAY_MS};
static const struct value_type timeout = {value_duration, .min = 1, .max = DAY_MS};
static const struct value_type grace = {value_duration, .min = 0, .max = DAY_MS};
static const struct value_type id_count = {value_count, .min = 1, .max = STORE_MOST_IDS};
static const struct value_type connection_count = {value_count, .min = 1, .max = 1000000};
static const struct value_type frame_size = {value_size, .min = 4 * KIB, .max = GIB};
static const struct value_type held_size = {value_size, .min = KIB, .max = 64 * GIB};
static const struct value_type body_size = {value_size, .min = 1, .max = GIB};
static const struct value_type folder = {value_string, .min = 1, .max = 4000};
static const struct value_type optional_text = {value_string, .max = 4000};
static const struct value_type optional_name = {value_string, .max = NAME_MAX_BYTES};
static const struct value_type key_prefix = {value_string, .min = 1, .max = 128};
static const struct value_type address = {.parse = value_address};
static const struct value_type optional_address = {.parse = value_address_or_off};
static const struct value_type id_source = {.parse = value_id_source};
static const struct value_type scope = {.parse = value_scope};
static const struct value_type republish = {.parse = value_republish};
static const struct value_type redis_url = {.parse = value_redis_url};
static const struct value_type upstreams = {value_upstreams, .repeats = true};
static const struct value_type queue_patterns = {value_queue_patterns, .repeats = true};

const struct option_spec options[] = {
    {"listen", "HOST:PORT", "127.0.0.1:5673", "Where applications connect.", &address,
     FIELD(server.listen), OPTION_RESTART, "Basics"},
    {"upstream", "URL", "amqp://127.0.0.1:5672",
     "The broker, amqp:// or amqps://. Repeat it for a cluster.", &upstreams,
     FIELD(server.upstream_count), OPTION_SECRET, NULL},
    {"store", "DIR", "./amqp-dedup-data", "The folder for the ids and the admin socket.", &folder,
     FIELD(store), OPTION_RESTART, NULL},
    {"max-ids", "N", "10000000", "How many ids to keep. Past it the oldest go first.", &id_count,
     FIELD(max_ids), 0, NULL},
    {"config", "FILE", NULL, "An INI file of options and routes. SIGHUP reloads it.",
     &optional_text, FIELD(config), OPTION_NO_FILE, NULL},

    {"window", "DURATION", "10m", "How long an id counts as seen.", &window,
     FIELD(defaults.window_ms), OPTION_ROUTE, "Deduplication"},
    {"mode", "MODE", "drop", "drop, observe (count duplicates but forward them) or off.", &mode,
     FIELD(defaults.mode), OPTION_ROUTE, NULL},
    {"id", "SOURCE", "message-id", "message-id, correlation-id, header:NAME or body.", &id_source,
     FIELD(defaults.id), OPTION_ROUTE, NULL},
    {"scope", "LIST", "user,vhost,exchange,routing-key",
     "What must match besides the id. Also takes headers, or none.", &scope, FIELD(defaults.scope),
     OPTION_ROUTE, NULL},
    {"republish", "RULE", "pass", "pass or drop a publish of an id that the application received.",
     &republish, FIELD(defaults.drop_republishes), OPTION_ROUTE, NULL},
    {"ttl-header", "NAME", NULL, "A header whose milliseconds shorten one message's window.",
     &optional_name, FIELD(defaults.ttl_header), OPTION_ROUTE, NULL},
    {"bypass-header", "NAME", "x-dedup-bypass", "A header that exempts one message.",
     &optional_name, FIELD(policy.bypass_header), 0, NULL},
    {"audit-exchange", "NAME", NULL, "An exchange that gets a copy of each dropped publish.",
     &optional_name, FIELD(policy.audit_exchange), 0, NULL},
    {"consume-queues", "GLOB", NULL, "Also skip repeated deliveries from these queues. May repeat.",
     &queue_patterns, FIELD(policy.consume_queue_count), 0, NULL},

    {"metrics", "HOST:PORT", "127.0.0.1:9673",
     "Where to serve metrics, probes and the page, or off.", &optional_address, FIELD(metrics),
     OPTION_RESTART, "Monitoring"},
    {"log-format", "FORMAT", "text", "text or json.", &log_format, FIELD(log_format), 0, NULL},
    {"log-level", "LEVEL", "info", "debug, info, warning or error.", &log_level, FIELD(log_level),
     0, NULL},

    {"tls-cert", "FILE", NULL, "The listener's certificate chain. Turns on TLS.", &optional_text,
     FIELD(server.listener_tls.cert), 0, "Network"},
    {"tls-key", "FILE", NULL, "Its private key, unless that is in the same file.", &optional_text,
     FIELD(server.listener_tls.key), 0, NULL},
    {"tls-client-ca", "FILE", NULL, "Require client certificates signed by these authorities.",
     &optional_text, FIELD(server.listener_tls.ca), 0, NULL},
    {"upstream-ca", "FILE", NULL, "Authorities to trust for the broker, in place of the system's.",
     &optional_text, FIELD(server.upstream_tls.ca), 0, NULL},
    {"upstream-cert", "FILE", NULL, "A client certificate to show the broker.", &optional_text,
     FIELD(server.upstream_tls.cert), 0, NULL},
    {"upstream-key", "FILE", NULL, "Its private key, unless that is in the same file.",
     &optional_text, FIELD(server.upstream_tls.key), 0, NULL},
    {"proxy-protocol", "VERSION", "off", "Tell the broker each client's address: off, v1 or v2.",
     &proxy_protocol, FIELD(server.proxy_protocol), 0, NULL},
    {"connect-timeout", "DURATION", "5s", "How long to try each broker address.", &timeout,
     FIELD(server.connect_timeout_ms), 0, NULL},
    {"drain-timeout", "DURATION", "25s", "How long open connections may go on after SIGTERM.",
     &grace, FIELD(server.drain_timeout_ms), 0, NULL},

    {"shared-store", "URL", NULL, "redis:// or rediss://, for one window across replicas.",
     &redis_url, FIELD(shared.url), OPTION_RESTART | OPTION_SECRET, "Shared store"},
    {"shared-store-password", "PASSWORD", NULL, "The shared store's password.", &optional_text,
     FIELD(shared.password), OPTION_RESTART | OPTION_SECRET | OPTION_NO_FLAG, NULL},
    {"shared-store-password-file", "FILE", NULL, "A file that holds that password.", &optional_text,
     FIELD(shared.password_file), OPTION_RESTART, NULL},
    {"shared-store-prefix", "TEXT", "amqp-dedup:", "The start of every key.", &key_prefix,
     FIELD(shared.prefix), OPTION_RESTART, NULL},
    {"shared-store-ca", "FILE", NULL, "Authorities to trust for it, in place of the system's.",
     &optional_text, FIELD(shared.ca_file), OPTION_RESTART, NULL},
    {"shared-store-timeout", "DURATION", "250ms", "How long to wait before using the local window.",
     &timeout, FIELD(shared.timeout_ms), OPTION_RESTART, NULL},

    {"max-connections", "N", "10000", "How many clients may be connected.", &connection_count,
     FIELD(server.max_connections), 0, "Limits"},
    {"handshake-timeout", "DURATION", "15s", "How long a client may take to open its connection.",
     &timeout, FIELD(policy.limits.handshake_timeout_ms), 0, NULL},
    {"max-frame", "SIZE", "16MiB", "The largest frame.", &frame_size,
     FIELD(policy.limits.max_frame), 0, NULL},
    {"max-body", "SIZE", "1MiB", "The largest body that the body id source hashes.", &body_size,
     FIELD(policy.limits.max_body), 0, NULL},
    {"max-held", "SIZE", "256MiB", "Memory for messages that wait, over all connections.",
     &held_size, FIELD(policy.limits.max_held), 0, NULL},
    {"max-held-per-connection", "SIZE", "64MiB", "The same for one connection.", &held_size,
     FIELD(policy.limits.max_held_per_connection), 0, NULL},
};

const size_t option_count = COUNT_OF(options);
_Static_assert(COUNT_OF(options) <= MAX_OPTIONS, "raise MAX_OPTIONS");

bool option_name_is(const char *written, const char *name)
{
    for (; *name != '\0'; written++, name++) {
        bool separator = *written == '_' || *written == ' ';
        if ((separator ? '-' : tolower((unsigned char)*written)) != *name)
            return false;
    }
    return *written == '\0';
}

const struct option_spec *option_find(const char *written)
{
    for (size_t i = 0; i < option_count; i++)
        if (option_name_is(written, options[i].name))
            return &options[i];
    return NULL;
}

struct variable_name option_variable(const struct option_spec *option)
{
    struct variable_name variable;
    snprintf(variable.text, sizeof variable.text, VARIABLE_PREFIX "%s", option->name);
    for (char *at = variable.text; *at != '\0'; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return variable;
}
