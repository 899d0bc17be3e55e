package check

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

// write is a commit that is sent as it is. The SDK's own writes add guards and
// recover from refusals, which would hide what the server does.
type write struct {
	session *session
	as      *ablo.Client
	key     string
	body    api.CommitRequest
	receipt api.CommitReceipt // the latest one
}

func (s *session) newWrite(ops ...api.CommitOperation) *write {
	return &write{session: s, as: s.client, key: newName(), body: api.CommitRequest{Operations: ops}}
}

// send sends the commit, or repeats it, and does not wait for it to be confirmed.
func (w *write) send(ctx context.Context) error {
	req, err := api.NewCommitRequest(w.session.server, nil, w.body)
	if err != nil {
		return err
	}
	if err := send(ctx, w.as.Doer(ablo.IdempotencyKey(w.key)), req, &w.receipt); err != nil {
		return err
	}
	if w.queued() {
		w.session.sawQueued.Store(true)
	}
	return nil
}

func (w *write) queued() bool { return w.receipt.Status == api.CommitStatusQueued }

// position waits until the write is confirmed, and returns its place in the log.
func (w *write) position(ctx context.Context) (int64, error) {
	if !w.queued() {
		return w.receipt.LastSyncID, nil
	}
	record, err := w.as.Commits.Settle(ctx, w.key)
	return record.LastSyncID, err
}

// commit sends one operation as it is, and waits until it is confirmed.
func (s *session) commit(ctx context.Context, as *ablo.Client, key string, op api.CommitOperation, reads ...api.ReadGuard) (position int64, err error) {
	w := s.newWrite(op)
	w.as, w.key, w.body.Reads = as, key, reads
	if err := w.send(ctx); err != nil {
		return 0, err
	}
	return w.position(ctx)
}

// send decodes the reply to req into reply, or returns the refusal as an *ablo.Error.
func send(ctx context.Context, doer ablo.Doer, req *http.Request, reply any) error {
	resp, err := doer.Do(req.WithContext(ctx))
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode < http.StatusMultipleChoices {
		return json.NewDecoder(resp.Body).Decode(reply)
	}
	var envelope api.ErrorEnvelope
	_ = json.NewDecoder(resp.Body).Decode(&envelope) // the status alone still tells something
	return &ablo.Error{Status: resp.StatusCode, Code: envelope.Code}
}

// poll calls done until it reports true or fails. The waits start short, to see a change soon
// after it happens, and grow, so that a long lag costs few requests.
func poll(ctx context.Context, done func() (bool, error)) error {
	for wait := 20 * time.Millisecond; ; wait = min(wait*3/2, 5*time.Second) {
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}
