// Package realtime follows Ablo's row changes over a WebSocket.
//
// This package is experimental. Ablo publishes no contract for the socket: the
// protocol was inferred from the vendor's client, and was never run against
// the hosted service. The documented way to follow changes is
// [ablo.Model.Watch] or [ablo.Log.Watch], whose cursors also work here, and
// the other way round. Claims and commits stay on HTTP.
//
// Changes arrive once and in order. The server can lose a live push, so a push
// is taken only as a signal to ask for everything after the last change
// delivered. The stream also asks unprompted, at least every 5 seconds.
//
// An sk_ key is traded for a participant of the socket's own, so that closing
// the socket cannot release the client's claims. Any other key is sent as it
// is: use one under which no process holds claims. A client with
// [ablo.WithExclusiveKey] is refused for that reason.
//
// One frame may be as large as [ablo.WithMaxReplyBytes] allows, 64 MiB by default.
package realtime
