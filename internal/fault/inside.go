package fault

import "net/http"

type entryKey struct{}

// Reserve makes the faults that inside accepts failures of the server itself:
// they pass the network and strike in [Network.Operate]. They must have a
// Status. Call Reserve before any other method.
func (n *Network) Reserve(inside func(*Fault) bool) { n.inside = inside }

// Operate runs operation subject to the reserved faults. The network's handler
// calls it where the work is done, so a request that is refused or replayed
// earlier spends no such fault, and a fault on the way can still lose the answer.
func (n *Network) Operate(w http.ResponseWriter, r *http.Request, operation http.Handler) {
	n.mu.Lock()
	var f *Fault
	if entry, ok := r.Context().Value(entryKey{}).(*logEntry); ok {
		f = n.pick(r, entry, true)
	}
	n.mu.Unlock()
	n.strike(r.Context(), f, w, r, operation.ServeHTTP)
}
