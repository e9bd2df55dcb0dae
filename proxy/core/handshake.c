#include "proxy/amqp/sasl.h"
#include "proxy/core/state.h"

#define MAX_SASL_FRAME ((size_t)128 * 1024)

static void take(struct connection *connection, enum side from, struct frames *input, size_t size)
{
    connection_forward(connection, from, (struct text){input->bytes, size});
    frames_skip(input, size);
}

static enum intake take_protocol_header(struct connection *connection, struct frames *input)
{
    if (input->size < PROTOCOL_HEADER_SIZE)
        return INTAKE_NEEDS_MORE;
    enum protocol protocol = protocol_of(input->bytes);
    if (protocol == PROTOCOL_TLS || protocol == PROTOCOL_UNKNOWN) {
        outbox_copy(&connection->outboxes[CLIENT],
                    (struct text){(const uint8_t *)PROTOCOL_HEADER_0_9_1, PROTOCOL_HEADER_SIZE});
        connection_fail(connection, CLIENT, FAULT_PROTOCOL, 0,
                        protocol == PROTOCOL_TLS
                            ? "the client speaks TLS to a plain listener: use amqp:// in the "
                              "client, or set --tls-cert and --tls-key"
                            : "the client did not begin with an AMQP protocol header");
        return INTAKE_TAKEN;
    }
    struct tally *tally = &connection->engine->tally;
    tally->connections++;
    tally->connections_now++;
    tally->passed_through += protocol != PROTOCOL_0_9_1;
    connection->phase = protocol == PROTOCOL_0_9_1 ? PHASE_LOGIN : PHASE_FOREIGN_LOGIN;
    connection->foreign_sasl = protocol == PROTOCOL_1_0_SASL;
    take(connection, CLIENT, input, PROTOCOL_HEADER_SIZE);
    return INTAKE_TAKEN;
}

/* Why the login is refused, or NULL. */
static const char *login_problem(struct login_guard guard, struct login login)
{
    if (guard.refuse_external && login.kind == LOGIN_EXTERNAL)
        return "EXTERNAL would log in with the proxy's certificate, which is open only to "
               "loopback or certificate-verified clients";
    if (guard.refuse_guest && (login.kind == LOGIN_ANONYMOUS ||
                               (login.kind == LOGIN_USER && text_is(login.user, "guest"))))
        return "guest and ANONYMOUS may log in only from loopback";
    bool mechanism_unread = login.user.size == 0;
    if (login.kind == LOGIN_UNKNOWN &&
        (guard.refuse_guest || (guard.refuse_external && mechanism_unread)))
        return "a login that the proxy can't read is open only to loopback clients";
    return NULL;
}

static bool admit_login(struct connection *connection, struct login login)
{
    const char *problem = login_problem(connection->guard, login);
    if (problem != NULL)
        connection_fail(connection, CLIENT, FAULT_LOGIN_REFUSED, AMQP_ACCESS_REFUSED,
                        "ACCESS_REFUSED - %s", problem);
    return problem == NULL;
}

static enum intake take_foreign_login(struct connection *connection, const struct frames *input)
{
    if (!connection->upstream_ready)
        return INTAKE_STALLED;
    struct login login = {.kind = LOGIN_UNKNOWN};
    if (connection->foreign_sasl &&
        (connection->guard.refuse_guest || connection->guard.refuse_external)) {
        if (input->size < 4)
            return INTAKE_NEEDS_MORE;
        size_t size = load_integer(input->bytes, 4);
        if (size <= MAX_SASL_FRAME && input->size < size)
            return INTAKE_NEEDS_MORE;
        if (size <= MAX_SASL_FRAME)
            login = sasl_init_login((struct text){input->bytes, size});
    }
    if (admit_login(connection, login))
        connection->phase = PHASE_PASS_THROUGH;
    return INTAKE_TAKEN;
}

enum intake handshake_take_bytes(struct connection *connection, enum side from,
                                 struct frames *input)
{
    if (from == CLIENT && connection->phase == PHASE_HEADER)
        return take_protocol_header(connection, input);
    if (from == CLIENT && connection->phase == PHASE_FOREIGN_LOGIN)
        return take_foreign_login(connection, input);
    take(connection, from, input, input->size);
    return INTAKE_TAKEN;
}

static bool whole_text(void *context, struct text *piece)
{
    struct text *left = context;
    *piece = *left;
    left->size = 0;
    return piece->size > 0;
}

static void set_user(struct connection *connection, struct text user)
{
    /* Cutting a long name short would let two users share their ids. */
    char digest[BODY_ID_SIZE];
    name_set(&connection->user,
             user.size > NAME_MAX_BYTES ? identity_body_id(whole_text, &user, digest) : user);
}

static void set_vhost(struct connection *connection, struct text vhost)
{
    name_set(&connection->vhost, vhost);
    struct address address = {.user = name_text(&connection->user), .vhost = vhost};
    connection->login = identity_publish_scope(SCOPE_USER | SCOPE_VHOST, &address).digest;
    connection->received_scope = identity_delivery_scope(STORE_RECEIVED, vhost, text_of(""));
    connection->phase = PHASE_OPENING;
}

/* False if the method is cut short. */
static bool note_login_step(struct connection *connection, const struct frame *frame)
{
    struct text first;
    struct text response;
    switch (frame_method(frame)) {
    case AMQP_CONNECTION_START_OK_METHOD:
        if (!decode_start_ok(frame, &first, &response))
            return false;
        if (admit_login(connection, sasl_login(first, response)))
            set_user(connection, sasl_login(first, response).user);
        return true;
    case AMQP_CONNECTION_TUNE_OK_METHOD:
        return decode_tuning(frame, &connection->tuning);
    case AMQP_CONNECTION_OPEN_METHOD:
        if (!decode_leading_name(frame, &first))
            return false;
        set_vhost(connection, first);
        return true;
    default:
        return true;
    }
}

static enum intake from_client(struct connection *connection, const struct frame *frame)
{
    /* Nothing is judged for a client that the broker has not let in. */
    if (!connection->upstream_ready ||
        (frame->channel != 0 && connection->phase == PHASE_OPENING && !connection->closing))
        return INTAKE_STALLED;
    if (connection->phase == PHASE_LOGIN && !note_login_step(connection, frame))
        connection_fail(connection, CLIENT, FAULT_MALFORMED, AMQP_SYNTAX_ERROR,
                        "the client sent a handshake method that is cut short");
    if (connection->inputs[CLIENT].refused)
        return INTAKE_TAKEN;

    if (frame_method(frame) == AMQP_CONNECTION_CLOSE_METHOD && !connection->closing) {
        if (!connection_may_close(connection))
            return INTAKE_STALLED;
        connection->closing = true;
        connection_each_channel(connection, channel_client_closes);
    }
    connection_forward(connection, CLIENT, frame_text(frame));
    return INTAKE_TAKEN;
}

static void from_broker(struct connection *connection, const struct frame *frame)
{
    switch (frame_method(frame)) {
    case AMQP_CONNECTION_OPEN_OK_METHOD:
        if (connection->phase == PHASE_OPENING)
            connection->phase = PHASE_OPEN;
        break;
    case AMQP_CONNECTION_BLOCKED_METHOD:
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        connection_set_blocked(connection, frame_method(frame) == AMQP_CONNECTION_BLOCKED_METHOD);
        break;
    case AMQP_CONNECTION_CLOSE_METHOD:
    case AMQP_CONNECTION_CLOSE_OK_METHOD:
        audit_connection_closes(connection, frame);
        connection->closing = true;
        connection_each_channel(connection, channel_broker_closes);
        break;
    default:
        break;
    }
    connection_forward(connection, BROKER, frame_text(frame));
}

enum intake handshake_take_frame(struct connection *connection, enum side from,
                                 const struct frame *frame)
{
    if (frame->type == AMQP_FRAME_HEARTBEAT && frame->channel != 0)
        connection_fail(connection, from, FAULT_MALFORMED, AMQP_FRAME_ERROR,
                        "the %s sent a heartbeat on channel %u", side_name(from), frame->channel);
    else if (frame->channel == 0 &&
             (frame->type == AMQP_FRAME_HEADER || frame->type == AMQP_FRAME_BODY))
        connection_fail(connection, from, FAULT_MALFORMED, AMQP_UNEXPECTED_FRAME,
                        "the %s sent a content frame on channel 0", side_name(from));
    else if (from == CLIENT)
        return from_client(connection, frame);
    else
        from_broker(connection, frame);
    return INTAKE_TAKEN;
}
