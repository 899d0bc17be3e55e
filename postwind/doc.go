// Package postwind is an unofficial client for Postwind, a service for email
// lists and campaigns.
//
//	client, err := postwind.NewClient() // reads POSTWIND_KEY and POSTWIND_URL
//	list, err := client.Lists.Create(ctx, projectID, postwind.NewList{Name: "Product updates"})
//
// Every POST carries an idempotency key and is resent only where Postwind's
// rules allow it. A nil error means applied, [ErrOutcomeUnknown] means that
// nobody knows, and any other error means not applied, except for a
// [*LostSecretError] and a [*DuplicateError].
// [Reconcile] turns an unknown outcome into a known one.
//
// Postwind publishes one route, that of [Lists.Create]. The other routes, the
// replies and the error format are inferred, and nothing was run against a real
// server. [Client.Call] and [Client.Do] give the same guarantees on any route.
// Package postwindtest is a simulator for your tests.
//
// # What an answer to a POST leads to
//
//	no answer, or a proxy's 502, 503 or 504  resent; unknown if that lasts, and can be resumed
//	409 idempotency_key_in_progress          resent; unknown if that lasts, and can be resumed
//	429                                      resent; ErrRateLimited if that lasts
//	422 idempotency_key_reused               ErrKeyReused
//	other refusals                           an *Error, and the key is still free
//	500                                      unknown, and a repeat would run again: use Reconcile
//	504 storage_timeout                      unknown, and the key is stuck: use Reconcile
//
// Once an attempt may have run, only a success settles the call, so a lost reply and then a 429 is
// unknown. So is a 2xx that cannot be read. [Campaigns.Launch] has rules of its own.
package postwind
