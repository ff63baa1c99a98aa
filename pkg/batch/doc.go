// Package batch says who belongs to which gang, what each queue is owed, and which group goes first.
//
// It is pure: it has no clients, informers or clock. The scheduler plugins, the controllers
// and the kubectl plugin all decide through an Index, so that they cannot disagree.
package batch
