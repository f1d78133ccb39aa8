/*
 * domain.h
 *	  Checks a value against a domain, with expressions that no other role has prepared.
 */
#ifndef TX_DOMAIN_H
#define TX_DOMAIN_H

typedef struct TxDomainChecks TxDomainChecks;

/* As domain_check(), for a value that is not NULL.  *cache is NULL at first. */
extern void tx_domain_check(Datum value, Oid domain, TxDomainChecks **cache, MemoryContext context);

#endif
