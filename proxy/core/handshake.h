/* From the protocol header to the close: everything on channel 0. */
#ifndef PROXY_CORE_HANDSHAKE_H
#define PROXY_CORE_HANDSHAKE_H

#include "proxy/core/lane.h"

enum phase {
    PHASE_HEADER,
    PHASE_FOREIGN_LOGIN, /* another version of AMQP, until its login has passed the guard */
    PHASE_PASS_THROUGH,
    PHASE_LOGIN,
    PHASE_OPENING, /* connection.open is sent */
    PHASE_OPEN
};

/* Takes input in the phases that have no 0-9-1 frames. */
enum intake handshake_take_bytes(struct connection *connection, enum side from,
                                 struct frames *input);

enum intake handshake_take_frame(struct connection *connection, enum side from,
                                 const struct frame *frame);

#endif
