package peek

// Postwind is the view of a simulated Postwind.
type Postwind interface {
	// Watch has ended called for each request. Call it before the first one.
	Watch(ended func(Request))
	// Resources returns all that callers have made or acted on. They are in no order.
	Resources() []Resource
}

// Resource is a list, a campaign, a domain or an API key, without its secret.
type Resource struct {
	Project, Kind, ID string
	Name              string
	State             string // such as "launched" or "revoked"
	Times             int    // how often it was launched or verified
}
