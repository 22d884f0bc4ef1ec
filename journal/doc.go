// Package journal owns what happened: entries, live sets, views, the inbox, the
// effect ledger and blobs, in one SQL store with two dialects.
//
// Programs meet its data types, such as [Entry], [Effect] and [Plan], through
// package host. A [Store] can be opened only from within this module.
//
// It imports neither Temporal nor the sandbox.
package journal
