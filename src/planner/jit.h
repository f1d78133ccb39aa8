/*
 * jit.h
 *	  Keeps the JIT from compiling queries whose time goes to code that it cannot improve.
 */
#ifndef TX_JIT_H
#define TX_JIT_H

#include "nodes/plannodes.h"

extern void tx_reconsider_jit(PlannedStmt *statement);

#endif
