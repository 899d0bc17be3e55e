package ablotest

import "fmt"

// DeliveryOption changes how one call of [Server.DeliverWebhooks] behaves.
type DeliveryOption func(*delivery)

// InBatchesOf sends up to n events a request, in place of 100. Another size
// on the next call has a redelivery batched differently. It panics if n is below 1.
func InBatchesOf(n int) DeliveryOption {
	if n < 1 {
		panic(fmt.Sprintf("ablotest: InBatchesOf(%d): a batch has at least one event", n))
	}
	return func(d *delivery) { d.batchSize = n }
}

// LosingReplies loses the receiver's answers: it does the work, but the
// attempt fails, and the next call sends the same events again.
func LosingReplies() DeliveryOption { return func(d *delivery) { d.loseReplies = true } }

// Duplicated sends each batch that was accepted a second time, under another webhook-id.
func Duplicated() DeliveryOption { return func(d *delivery) { d.copies = 2 } }

// Shuffled mixes the order within each batch.
func Shuffled() DeliveryOption { return func(d *delivery) { d.shuffle = true } }

// OnSchedule leaves out an endpoint until Ablo's wait after its last failure
// is over: 5 s, 5 min, 30 min, 2 h, 5 h, 10 h, 10 h.
func OnSchedule() DeliveryOption { return func(d *delivery) { d.onSchedule = true } }
