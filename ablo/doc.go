// Package ablo is an unofficial client for Ablo, a service through which
// agents and programs share rows without overwriting each other.
//
//	client, err := ablo.NewClient() // reads ABLO_API_KEY
//	tasks := ablo.NewModel[Task](client, "tasks")
//	row, err := tasks.Modify(ctx, id, func(t *Task) error { t.Count++; return nil })
//
// # Rows
//
// [NewClient] makes a [Client], which goroutines share. [NewModel] ties your
// struct to one of Ablo's models, and most calls are methods of that [Model]:
//
//   - [Model.Get] reads a [Row], and [Model.All] ranges over those that match a [Query].
//   - [Model.Create], [Model.Update] and [Model.Delete] write one row.
//   - [Model.Modify] edits a row, and starts again if someone else wrote first.
//     [Client.Transact] does the same for several rows at once.
//   - [Model.Import] loads many rows, and goes on where an earlier run stopped.
//   - [Model.Watch] follows changes.
//
// # Outcomes
//
// Every write ends in one of three ways:
//
//   - nil: it was applied once, however many attempts that took.
//   - [ErrOutcomeUnknown]: it may have been applied. The [*UnknownOutcomeError]
//     holds the key under which the same call can safely be made again.
//   - Any other error: this call applied nothing, except that [ErrPartlyApplied]
//     reports a commit applied in part. [ErrAlreadyApplied] reports an earlier call's write.
//
// [OutcomeOf] tells these apart. Give a write an [IdempotencyKey] if your
// program may run it again. Input that the SDK refuses matches [ErrInvalid].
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
