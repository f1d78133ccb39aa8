/*
 * publication.h
 *	  Keeps publications from silently leaving out the changes of a table with changelog = off.
 *
 * A publication that names such a table, or a partitioned table above it, is refused; one of all
 * tables or of a schema draws a warning.
 */
#ifndef TX_PUBLICATION_H
#define TX_PUBLICATION_H

#include "nodes/nodes.h"

/* After CREATE or ALTER PUBLICATION; does nothing for other statements. */
extern void tx_check_publication(Node *statement);

/*
 * After a relation, with its partitions, may have come under a publication; or after a table whose
 * changes may have been sent so far has been `silenced`.
 */
extern void tx_check_joined_publications(Oid relid, bool silenced);

#endif
