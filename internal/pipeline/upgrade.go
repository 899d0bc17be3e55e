package pipeline

import "net/http"

// Upgrader holds a client's settings for a connection that the pipeline does not make itself.
type Upgrader struct {
	// Client follows no redirect.
	Client        *http.Client
	Header        http.Header
	MaxReplyBytes int64
}

// Upgrader returns the settings in force.
func (p *Pipeline) Upgrader() Upgrader {
	return Upgrader{withoutRedirects(*p.config.client), http.Header{"User-Agent": {userAgent}}, p.config.maxReplyBytes}
}
