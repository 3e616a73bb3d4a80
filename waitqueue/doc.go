// Package waitqueue is what all kinds of lock share. Programs need not import it, as package
// holdfast gives the same names, but their methods and fields are documented here:
//
//   - [Lease] is one hold on a lock, with its context and its token.
//   - [Status], [Summary] and [ObjectLock] say who holds and who waits.
//   - [Subscription] delivers each [Event].
//   - [BusyError] names who is in the way.
//
// [Engine] and [Queue] are for the packages that make handles of them, and [Fence] is for package bridge.
package waitqueue
