// Package peek is what the page of "surewrite dev" may see of the simulators,
// beyond what they offer to tests. Nothing in it changes data or holds an API key.
package peek

// Outlet is embedded in a simulator. Its one method is unexported, so only [Into] can reach the view.
type Outlet[View any] struct{ view View }

// NewOutlet returns an Outlet that gives view.
func NewOutlet[View any](view View) Outlet[View] { return Outlet[View]{view} }

func (o Outlet[View]) peek() View { return o.view }

// Into returns the view of a simulator.
func Into[View any](simulator interface{ peek() View }) View { return simulator.peek() }
