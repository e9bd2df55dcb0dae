/* The fuzzer's input, read as a script of choices and frames. */
#ifndef TESTS_FUZZ_SCRIPT_H
#define TESTS_FUZZ_SCRIPT_H

#include "proxy/amqp/reader.h"
#include "tests/sim/wire.h"

/* Appends what the script asks for: raw bytes, a frame with any payload, a well-formed method or
 * a whole message, perhaps with one byte changed. Left alone, a fuzzer rarely builds the last two.
 */
void script_frames(struct reader *script, struct bytes *out);

#endif
