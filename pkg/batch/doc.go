// Package batch says who belongs to which gang, what each queue is owed, and whose turn it is.
//
// It is pure: it has no clients, informers or clock. The scheduler plugins, the controllers
// and the kubectl plugin all decide through a Roster, so that they cannot disagree.
package batch
