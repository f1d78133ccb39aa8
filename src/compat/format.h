/*
 * format.h
 *	  What the file format needs from different versions of PostgreSQL.
 */
#ifndef TX_COMPAT_FORMAT_H
#define TX_COMPAT_FORMAT_H

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#endif
