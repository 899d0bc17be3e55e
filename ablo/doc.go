// Package ablo is an unofficial client for Ablo, a service through which
// agents and programs share rows without overwriting each other.
//
//	client, err := ablo.NewClient() // reads ABLO_API_KEY
//	tasks := ablo.NewModel[Task](client, "tasks")
//	row, err := tasks.Modify(ctx, id, func(t *Task) error { t.Count++; return nil })
//
// # Outcomes
//
// Every write ends in one of three ways:
//
//   - nil: it was applied once, however many attempts that took.
//   - [ErrOutcomeUnknown]: it may have been applied. The [*UnknownOutcomeError]
//     holds the key under which the same call can safely be made again.
//   - Any other error: this call applied nothing. [ErrAlreadyApplied] and
//     [ErrPartlyApplied] say what their names say.
//
// Refusals by the server are an [*Error], and match sentinels such as
// [ErrNotFound] and [ErrStale].
//
// # Claims
//
// [Model.Claim] waits its turn for a row and holds it against other goroutines
// and processes, even those that share the API key. Defer [Claim.Release], work
// under [Claim.Context], and write through the [Claim]. If the lease cannot be
// renewed, that context ends with cause [ErrClaimLost] and writes are refused.
//
// # Testing
//
// Package ablotest is a stateful Ablo that runs in your test, with faults on
// demand. The default HTTP client is also intercepted by httpmock.
//
// This package was written from Ablo's published documents, and has not been
// run against the hosted service.
package ablo
