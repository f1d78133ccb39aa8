/*
 * time_travel_security.h
 *	  Keeps txtable.as_of from reviving access that has been revoked.
 *
 * Any role may set it, and policies, security barriers and security definer functions often decide
 * by a table of members or passwords.  They must not be shown its past, so such a read is refused.
 */
#ifndef TX_TIME_TRAVEL_SECURITY_H
#define TX_TIME_TRAVEL_SECURITY_H

extern void tx_time_travel_security_init(void);

#endif
