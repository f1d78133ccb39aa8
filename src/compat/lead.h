/* Version differences of storage, txn and access. */
#ifndef TX_COMPAT_LEAD_H
#define TX_COMPAT_LEAD_H

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* 16 renamed RelFileNode, and moved permissions out of range table entries. */
#if PG_VERSION_NUM >= 160000
#define TX_SMGR_LOCATOR(smgr) (&(smgr)->smgr_rlocator.locator)
#define TX_LOCATOR_OF_DATABASE(database) ((RelFileLocator){.dbOid = (database)})
#define tx_resolve_snapshot_conflict(xid, locator)                                                 \
	ResolveRecoveryConflictWithSnapshotFullXid(xid, false, locator)
#define tx_count_update(rel) pgstat_count_heap_update(rel, false, false)
#define TX_NEW_RELATION_FILE relation_set_new_filelocator
#define tx_new_relation_file RelationSetNewRelfilenumber
#define TX_FIRST_FILE_SUBID(rel) ((rel)->rd_newRelfilelocatorSubid)
#define TX_PERMISSION_PARAMS List *rtable, List *permissions, bool report
#define TX_PERMISSION_ARGS rtable, permissions, report
#define TxPermissions RTEPermissionInfo
#define tx_permissions_of(estate, rte) getRTEPermissionInfo((estate)->es_rteperminfos, rte)
#define TxUpdateIndexes TU_UpdateIndexes
#define TX_NO_INDEX_UPDATE TU_None
#else
#define RelFileLocator RelFileNode
#define TX_SMGR_LOCATOR(smgr) (&(smgr)->smgr_rnode.node)
#define TX_LOCATOR_OF_DATABASE(database) ((RelFileNode){.dbNode = (database)})
#define tx_resolve_snapshot_conflict ResolveRecoveryConflictWithSnapshotFullXid
#define tx_count_update(rel) pgstat_count_heap_update(rel, false)
#define TX_NEW_RELATION_FILE relation_set_new_filenode
#define tx_new_relation_file RelationSetNewRelfilenode
#define TX_FIRST_FILE_SUBID(rel) ((rel)->rd_newRelfilenodeSubid)
#define TX_PERMISSION_PARAMS List *permissions, bool report
#define TX_PERMISSION_ARGS permissions, report
#define TxPermissions RangeTblEntry
#define tx_permissions_of(estate, rte) (rte)
#define TxUpdateIndexes bool
#define TX_NO_INDEX_UPDATE false
#endif

/* 17 replaced backend ids by process numbers, and has ANALYZE read through a stream. */
#if PG_VERSION_NUM >= 170000
#define TX_MY_BACKEND_INDEX MyProcNumber
#define TX_VXID_BACKEND_INDEX(vxid) ((vxid).procNumber)
#define tx_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#define TX_ANALYZE_BLOCK_PARAMS ReadStream *stream
#define tx_analyze_has_block() tx_read_stream_skip(stream)
#define TX_SLOT_OWNERSHIP_CALLBACK(ops, callback) ((ops).is_current_xact_tuple = (callback))
#include "storage/bufmgr.h"
#include "storage/read_stream.h"
static inline bool
tx_read_stream_skip(ReadStream *stream)
{
	Buffer buffer = read_stream_next_buffer(stream, NULL);

	if (!BufferIsValid(buffer))
		return false;
	ReleaseBuffer(buffer);
	return true;
}
#else
#include "storage/backendid.h"
#define TX_MY_BACKEND_INDEX (MyBackendId - 1)
#define TX_VXID_BACKEND_INDEX(vxid) ((vxid).backendId - 1)
#define tx_lock_held_by_me LockHeldByMe
#define TX_ANALYZE_BLOCK_PARAMS BlockNumber block, BufferAccessStrategy strategy
#define tx_analyze_has_block() true
#define TX_SLOT_OWNERSHIP_CALLBACK(ops, callback) ((void) (callback))
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#define tx_form_minimal_tuple(desc, values, isnull) heap_form_minimal_tuple(desc, values, isnull, 0)
#define tx_returns_old(result)                                                                     \
	((result)->ri_projectReturning != NULL &&                                                      \
	 ((result)->ri_projectReturning->pi_state.flags & EEO_FLAG_HAS_OLD) != 0)
#define tx_try_wait_for_xid(xid) ConditionalXactLockTableWait(xid, false)
#define tx_try_lock_tuple(rel, tid, mode) ConditionalLockTuple(rel, tid, mode, false)
#define tx_attr_len(desc, i) (TupleDescCompactAttr(desc, i)->attlen)
#else
#define tx_returns_old(result) false
#define tx_form_minimal_tuple heap_form_minimal_tuple
#define tx_try_wait_for_xid ConditionalXactLockTableWait
#define tx_try_lock_tuple ConditionalLockTuple
#define tx_attr_len(desc, i) (TupleDescAttr(desc, i)->attlen)
#endif

#endif
