/* The sweep: reclaims records that died behind a head which is still alive.
 *
 * Short lifetimes mixed with long ones, and keys that are put again, leave such records. A pass
 * takes the expired ones out of the index, and packs runs of sparse chunks. Order is kept. */
#ifndef STORE_SWEEP_H
#define STORE_SWEEP_H

#include "store/state.h"

/* One bounded step. True if there is more to do at once. */
bool sweep_step(struct store *store);

#endif
