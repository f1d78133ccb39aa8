/*
 * jit.h
 *	  Keeps the JIT from compiling queries whose time goes to code that it cannot improve.
 */
#ifndef TX_JIT_H
#define TX_JIT_H

extern void tx_jit_init(void);

#endif
