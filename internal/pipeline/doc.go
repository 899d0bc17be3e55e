// Package pipeline sends API calls. It owns the credential, the idempotency
// key, attempts, size limits and logging, and it is the only code that sends
// a request twice. It knows neither API: each hands it a [Policy].
package pipeline

// Version is the SDK's version, sent in the User-Agent header.
const Version = "0.3.0"
