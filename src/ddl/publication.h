/*
 * publication.h
 *	  Keeps publications from silently leaving out a txtable table's changes.
 *
 * Logical decoding does not see them.  A publication that names such a table, or a partitioned
 * table above it, is refused; one of all tables or of a schema draws a warning.
 */
#ifndef TX_PUBLICATION_H
#define TX_PUBLICATION_H

#include "nodes/nodes.h"

/* After CREATE or ALTER PUBLICATION; does nothing for other statements. */
extern void tx_check_publication(Node *statement);

/* After a relation, with its partitions, may have come under a publication. */
extern void tx_check_joined_publications(Oid relid);

#endif
