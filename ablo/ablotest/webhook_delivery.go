package ablotest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Guess: neither is published.
const (
	webhookBatchSize = 100
	webhookTimeout   = 15 * time.Second
)

var (
	// webhookWaits lie between the eight attempts.
	webhookWaits = []time.Duration{5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 10 * time.Hour}
	webhookVerbs = map[action]string{
		actionCreate: "created", actionUpdate: "updated", actionDelete: "deleted", actionArchive: "archived", actionUnarchive: "unarchived",
	}
)

type webhookEvent struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Model     string `json:"model"`
	ObjectID  string `json:"objectId"`
	SyncID    int64  `json:"syncId"`
	Data      *row   `json:"data"`
	CreatedAt string `json:"createdAt"`
}

// delivery is one call of DeliverWebhooks.
type delivery struct {
	transport                        http.RoundTripper
	batchSize, copies                int
	loseReplies, shuffle, onSchedule bool
}

// DeliverWebhooks posts to receiver, in signed batches and with no socket, the
// changes that each enabled endpoint of any branch is owed. Nothing is sent at
// other times, and what the receiver itself writes waits for the next call.
//
// It returns how many events were acknowledged, and the failures. A failure
// ends that endpoint's turn; the next call is its next attempt, with no wait
// unless [OnSchedule] is given. The eighth in a row disables the endpoint.
// An endpoint that another call is serving is left out.
func (s *Server) DeliverWebhooks(ctx context.Context, receiver http.Handler, opts ...DeliveryOption) (int, error) {
	return s.DeliverWebhooksVia(ctx, receiverTransport{receiver}, opts...)
}

// DeliverWebhooksVia is [Server.DeliverWebhooks] through a transport, such as
// that of an httptest TLS server's client. Redirects count as failures.
func (s *Server) DeliverWebhooksVia(ctx context.Context, transport http.RoundTripper, opts ...DeliveryOption) (int, error) {
	d := delivery{transport: transport, batchSize: webhookBatchSize, copies: 1}
	for _, opt := range opts {
		if opt != nil {
			opt(&d)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	endpoints := slices.Clone(s.endpoints)
	heads := make([]int64, len(endpoints))
	for i, e := range endpoints {
		e.data.log.publishDue()
		heads[i] = e.data.log.published
	}
	var acknowledged int
	var failures []error
	for i, e := range endpoints {
		if e.sending || e.disabled() || e.branch != nil && e.branch.gone() || d.onSchedule && time.Now().Before(e.retryAt) {
			continue
		}
		n, err := d.drain(ctx, e, heads[i])
		acknowledged += n
		if err != nil {
			failures = append(failures, fmt.Errorf("ablotest: webhook endpoint %s: %w", e.id, err))
		}
	}
	return acknowledged, errors.Join(failures...)
}

// drain sends e the changes up to position head that it has not acknowledged. The caller holds the lock.
func (d delivery) drain(ctx context.Context, e *endpoint, head int64) (acknowledged int, err error) {
	e.sending = true
	defer func() { e.sending = false }()
	for !e.deleted {
		if err := ctx.Err(); err != nil {
			return acknowledged, err
		}
		events := e.owed(head, d.batchSize)
		if len(events) == 0 {
			break
		}
		last := events[len(events)-1].SyncID
		if d.shuffle {
			rand.New(e.data.random).Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		}
		for range d.copies {
			if err := d.attempt(ctx, e, events); err != nil {
				e.fail(err)
				return acknowledged, err
			}
		}
		e.cursor, e.failures, e.lastError, e.lastSuccess, e.retryAt = last, 0, "", time.Now(), time.Time{}
		acknowledged += len(events)
	}
	return acknowledged, nil
}

func (e *endpoint) fail(err error) {
	if e.failures < len(webhookWaits) {
		e.retryAt = time.Now().Add(e.data.clock.lasts(webhookWaits[e.failures]))
	}
	e.failures++
	e.lastError = err.Error()
}

func (e *endpoint) owed(head int64, limit int) []webhookEvent {
	var events []webhookEvent
	for _, c := range e.data.log.after(e.cursor) {
		if c.row.stamp > head || len(events) == limit {
			break
		}
		if !e.wants(c.table) {
			continue
		}
		event := webhookEvent{
			ID: strconv.FormatInt(c.row.stamp, 10), Type: strings.ToLower(c.table.model.Typename) + "." + webhookVerbs[c.action],
			Model: c.table.model.Typename, ObjectID: c.row.id, SyncID: c.row.stamp, CreatedAt: e.data.clock.iso(c.made),
		}
		if c.action != actionDelete {
			event.Data = c.row
		}
		events = append(events, event)
	}
	return events
}

// attempt releases the lock while the receiver works, since that may call the server.
func (d delivery) attempt(ctx context.Context, e *endpoint, events []webhookEvent) error {
	s, key := e.data, e.key
	id, sentAt := s.newID("msg_"), strconv.FormatInt(s.clock.reads(time.Now()).Unix(), 10)
	s.mu.Unlock()
	defer s.mu.Lock()

	body, err := json.Marshal(object{"data": events})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + sentAt + "."))
	mac.Write(body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Webhook-Id", id)
	req.Header.Set("Webhook-Timestamp", sentAt)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return d.post(req)
}

func (d delivery) post(req *http.Request) error {
	resp, err := d.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if d.loseReplies {
		return errors.New("the reply was lost")
	}
	if resp.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 500)) // the status says enough without it
		return fmt.Errorf("status %d: %q", resp.StatusCode, bytes.TrimSpace(text))
	}
	return nil
}

type receiverTransport struct{ receiver http.Handler }

func (t receiverTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	t.receiver.ServeHTTP(reply, req)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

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
