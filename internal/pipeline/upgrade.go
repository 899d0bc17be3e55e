package pipeline

import (
	"context"
	"net/http"
	"strings"
)

// Upgrader holds a client's settings for a connection that the pipeline does not make itself.
type Upgrader struct {
	// Client follows no redirect.
	Client        *http.Client
	Header        http.Header
	MaxReplyBytes int64
}

// Upgrader returns the settings in force.
func (p *Pipeline) Upgrader() Upgrader {
	return Upgrader{p.config.client, http.Header{"User-Agent": {userAgent}}, p.config.maxReplyBytes}
}

// Key returns the key in use, which is a secret. expired is one that the server has called so, or empty.
func (c Credential) Key(ctx context.Context, expired string) (string, error) {
	authorization, err := c.header(ctx, bearer+expired)
	return strings.TrimPrefix(authorization, bearer), err
}

// Redact removes key from a server's text, which may have been cut off in the middle of it.
func Redact(text, key string) string {
	text = string(redact([]byte(text), key))
	for n := min(len(key), len(text)); n >= shortestRealKey; n-- {
		if rest, cut := strings.CutSuffix(text, key[:n]); cut {
			return rest + redacted
		}
	}
	return text
}
