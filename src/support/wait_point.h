/*
 * wait_point.h
 *	  Named places at which a test can stop a process.
 */
#ifndef TX_WAIT_POINT_H
#define TX_WAIT_POINT_H

extern bool tx_wait_points_enabled;
extern void tx_wait_at(const char *name);

/*
 * With txtable.enable_wait_points on, waits while another session holds
 * pg_advisory_lock(hashtext(name)).  No lightweight lock may be held.
 */
static inline void
tx_wait_point(const char *name)
{
	if (unlikely(tx_wait_points_enabled))
		tx_wait_at(name);
}

extern void tx_wait_point_init(void);

#endif
