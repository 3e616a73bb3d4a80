// Package waitqueue is the engine behind every kind of lock: options, waiting,
// observing, leases, status and events. Programs use it through package
// holdfast, which gives the same names.
//
// To follow one acquire, read acquire.go, then ticket.go for what happens while
// it waits, keeper.go for renewal, and lease.go.
package waitqueue
