/*
 * map_cache.h
 *	  Survivor maps in shared memory, within txtable.merge_cache.
 *
 * A map's name says all that the map depends on, and files never change, so nothing is ever
 * invalidated.  New maps push out the oldest.  Parallel workers find what earlier ones left.
 */
#ifndef TX_MAP_CACHE_H
#define TX_MAP_CACHE_H

#include "lib/stringinfo.h"

extern bool tx_map_cache_enabled(void);

/* Copies the map out; false if none of this name and size is there. */
extern bool tx_map_cache_get(const StringInfoData *name, void *map, size_t size);

/* Does nothing if the map would push out too many others. */
extern void tx_map_cache_put(const StringInfoData *name, const void *map, size_t size);

extern void tx_map_cache_init(void);

extern void tx_map_cache_shmem_request(void);

extern void tx_map_cache_shmem_startup(void);

#endif
