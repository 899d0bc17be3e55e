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
package postwind
