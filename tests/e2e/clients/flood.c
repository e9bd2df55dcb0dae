/* flood.js, with rabbitmq-c. */
#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHANNEL 1
#define MAX_MESSAGES 100000

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "failed: %s\n", what);
    exit(EXIT_FAILURE);
}

static amqp_connection_state_t open_confirm_channel(int port)
{
    amqp_connection_state_t connection = amqp_new_connection();
    require(amqp_socket_open(amqp_tcp_socket_new(connection), "127.0.0.1", port) == 0, "connect");
    amqp_rpc_reply_t login = amqp_login(connection, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0,
                                        AMQP_SASL_METHOD_PLAIN, "guest", "guest");
    require(login.reply_type == AMQP_RESPONSE_NORMAL, "login");
    require(amqp_channel_open(connection, CHANNEL), "channel.open");
    require(amqp_confirm_select(connection, CHANNEL), "confirm.select");
    return connection;
}

static size_t publish_all(amqp_connection_state_t connection)
{
    char queue[256], id[256], body[32];
    size_t count = 0;
    while (scanf("%255s %255s", queue, id) == 2) {
        require(++count <= MAX_MESSAGES, "too many messages");
        snprintf(body, sizeof body, "%zu", count);
        amqp_basic_properties_t properties = {._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                                              .delivery_mode = AMQP_DELIVERY_PERSISTENT,
                                              .message_id = amqp_cstring_bytes(id)};
        if (strcmp(id, "-") != 0)
            properties._flags |= AMQP_BASIC_MESSAGE_ID_FLAG;
        require(amqp_basic_publish(connection, CHANNEL, amqp_empty_bytes, amqp_cstring_bytes(queue),
                                   0, 0, &properties, amqp_cstring_bytes(body)) == 0,
                "basic.publish");
    }
    return count;
}

/* Returns how many tags the next confirm answers. */
static size_t read_confirm(amqp_connection_state_t connection, bool *answered, size_t count)
{
    amqp_frame_t frame;
    require(amqp_simple_wait_frame(connection, &frame) == 0, "read");
    bool acked = frame.payload.method.id == AMQP_BASIC_ACK_METHOD;
    require(acked || frame.payload.method.id == AMQP_BASIC_NACK_METHOD, "a confirm");
    const amqp_basic_ack_t *ack = frame.payload.method.decoded;
    const amqp_basic_nack_t *nack = frame.payload.method.decoded;
    uint64_t last = acked ? ack->delivery_tag : nack->delivery_tag;
    bool multiple = acked ? ack->multiple : nack->multiple;
    require(last >= 1 && last <= count && !answered[last], "an outstanding tag");

    size_t newly_answered = 0;
    for (size_t tag = multiple ? 1 : last; tag <= last; tag++) {
        if (answered[tag])
            continue;
        answered[tag] = true;
        newly_answered++;
        printf("%zu %s\n", tag, acked ? "ack" : "nack");
    }
    return newly_answered;
}

int main(int argc, char **argv)
{
    static bool answered[MAX_MESSAGES + 1];
    require(argc == 2, "usage: flood PORT");
    amqp_connection_state_t connection = open_confirm_channel((int)strtol(argv[1], NULL, 10));
    size_t count = publish_all(connection);
    for (size_t left = count; left > 0;)
        left -= read_confirm(connection, answered, count);
    amqp_rpc_reply_t closed = amqp_connection_close(connection, AMQP_REPLY_SUCCESS);
    require(closed.reply_type == AMQP_RESPONSE_NORMAL, "connection.close");
    amqp_destroy_connection(connection);
    return EXIT_SUCCESS;
}
