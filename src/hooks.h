/*
 * hooks.h
 *	  Connects txtable to the server's hooks and callbacks.
 */
#ifndef TX_HOOKS_H
#define TX_HOOKS_H

extern void tx_install_hooks(void);

#endif
