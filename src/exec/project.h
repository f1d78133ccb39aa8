/*
 * project.h
 *	  An operator that only applies its plan's qual and target list to its child's frames.
 *
 * The child is the plan's lefttree, and its columns are the scan tuple.  custom_exprs are
 * conditions that read no column; as in a Result node, the child runs only if they hold.
 */
#ifndef TX_PROJECT_H
#define TX_PROJECT_H

#include "nodes/extensible.h"

extern const CustomScanMethods tx_project_methods;

#endif
