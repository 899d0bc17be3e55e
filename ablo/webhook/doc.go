// Package webhook receives the changes that Ablo posts to a URL.
//
// Register the URL with [ablo.Webhooks.Create], store its secret, and serve a handler there:
//
//	handler, err := webhook.NewHandler([]string{os.Getenv("ABLO_WEBHOOK_SECRET")}, webhook.Each(
//		webhook.On(tasks, func(ctx context.Context, event ablo.Event[Task]) error { ... }),
//	))
//
// Outside net/http, call [Verify]. Events are the same [ablo.Change] and
// [ablo.Event] that [ablo.Model.Watch] yields, with no Actor and no previous row.
//
// # Delivery
//
// Ablo posts batches in log order. The handler answers 204 only once your
// function has returned nil for the whole batch, so return only when the work
// is stored. Any other answer, or a timeout, holds back later events and has
// these sent again: after 5 s, 5 min, 30 min, 2 h, 5 h, 10 h and 10 h. After
// the eighth failure the endpoint is disabled, until [ablo.Webhooks.Enable]
// resumes it with nothing lost. So return nil for an event that can never succeed.
//
// Delivery is at least once. An event may come again in a different batch,
// even while a call that timed out is still at work on it. Write under [Key],
// or store the last Position with your data and skip what is not above it.
// The webhook-id header is no use for this.
//
// An event of a type that this package does not know is passed on, with the
// whole type, such as "task.merged", as its Op.
//
// # Refusals
//
// None of the first four reaches your function. See [OnError] for where they are reported.
//
//	405  ErrMethod
//	413  ErrTooLarge: over 16 MiB, or WithMaxBodyBytes
//	401  ErrHeaders, ErrSignature, or ErrTimestamp: over 5 minutes from this machine's clock
//	400  ErrBody
//	500  your function's error, whose text is not sent
//
// # Rolling a secret
//
// Call [ablo.Webhooks.RollSecret], then restart the receiver with the new
// secret and the old. Deliveries refused in between are sent again.
//
// # Testing
//
// [Sign] signs a body of your own. The simulator in package ablotest posts
// signed batches of its own changes with DeliverWebhooks, and can repeat them.
package webhook
