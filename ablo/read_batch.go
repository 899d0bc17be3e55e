package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/gather"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	readBatchSize       = 50
	readBatchesInFlight = 4
	// longestLinger bounds how long a read waits for others under a rate limit.
	longestLinger = 25 * time.Millisecond
	// shortestLinger is about what goroutines that start together need to arrive.
	shortestLinger = 250 * time.Microsecond
	// blindReads may go singly before any answer has shown whether there is a rate limit.
	blindReads = 64
)

type (
	rawReply    = rowReply[json.RawMessage]
	rawPage     = pageReply[json.RawMessage]
	readBatches = gather.Batches[api.BatchedRead, rawReply]
)

// keyState is what the calls of one API key share.
type keyState struct {
	queued queuedWrites
	// markersRecorded is set once a marker that was answered with "no such row" has been read back.
	markersRecorded atomic.Bool

	batches  readBatches
	underWay atomic.Int64
	noRoute  atomic.Bool // the server has shown that it lacks batch reads
}

func (r reader) shared() *keyState { return pipeline.Attached[keyState](r.pipe) }

func readOf(model, id string) api.BatchedRead {
	return api.BatchedRead{Kind: api.BatchedReadKindRead, Model: model, ID: id}
}

// inCompany reads a row together with the key's other reads, if requests are
// scarce. With neither reply nor error, the caller must read by itself.
func (r reader) inCompany(ctx context.Context, read api.BatchedRead, underWay int64) (*rawReply, error) {
	spacing, heard := r.pipe.Spacing()
	// Twice the spacing leaves half of the allowance to other calls.
	linger := 2 * min(spacing, longestLinger/2)
	if !heard && underWay > blindReads {
		linger = shortestLinger
	}
	if linger < shortestLinger || !reflect.ValueOf(r.options).IsZero() {
		return nil, nil
	}
	return r.join(ctx, &r.shared().batches, linger, read)
}

// join reads a row in one of batches. With neither reply nor error, the caller must read by itself.
func (r reader) join(ctx context.Context, batches *readBatches, linger time.Duration, read api.BatchedRead) (*rawReply, error) {
	if r.shared().noRoute.Load() || checkRead(read) != nil {
		return nil, nil
	}
	route := gather.Route[api.BatchedRead, rawReply]{Pipe: r.pipe, Size: readBatchSize, Linger: linger, Send: r.rowBatch}
	return batches.Ask(ctx, route, read)
}

func checkRead(read api.BatchedRead) error {
	return request{}.Checking("row id", read.ID).Checking("model name", read.Model).Err
}

// sendBatch makes reads in one request. On a server without that route it succeeds and never calls accept.
func (r reader) sendBatch(ctx context.Context, reads []api.BatchedRead, accept func(pipeline.Reply) error) (pipeline.Result, error) {
	if r.shared().noRoute.Load() {
		return pipeline.Result{}, nil
	}
	req := built(api.NewReadModelBatchRequest(r.pipe.Server(), api.ReadBatchRequest{Reads: reads}))
	result, err := r.pipe.Send(ctx, pipeline.Call{Request: req, Options: r.options, Accept: accept})
	if errors.Is(err, ErrNotFound) {
		r.shared().noRoute.Store(true)
		return result, nil
	}
	return result, err
}

// batchAnswer decodes one answer of a batch straight into an R.
type batchAnswer[R any] struct {
	api.BatchedAnswer
	Result *R `json:"result"`
}

// answersRead and answersList report whether a result belongs to the read that it stands for.
func answersRead(r *rawReply, read api.BatchedRead) bool { return r.Stamp != nil && r.ID == read.ID }
func answersList(p *rawPage, _ api.BatchedRead) bool     { return p.Data != nil }

func decodeBatch[R any](body []byte, asked []api.BatchedRead, belongs func(*R, api.BatchedRead) bool) ([]batchAnswer[R], error) {
	var reply struct {
		Results []batchAnswer[R] `json:"results"`
	}
	if err := rowjson.Decode(body, &reply); err != nil {
		return nil, err
	}
	matches := slices.EqualFunc(reply.Results, asked, func(a batchAnswer[R], read api.BatchedRead) bool {
		return a.Result == nil || belongs(a.Result, read)
	})
	if !matches {
		return nil, pipeline.ErrMalformed
	}
	return reply.Results, nil
}

// tryBatch stands in for single reads. It leaves nil for each that must still be made
// alone, where it gets an error of its own. Only an outage that outlasted the retries,
// or a wait for the rate limit that ran out, is an error.
func tryBatch[R any](ctx context.Context, r reader, reads []api.BatchedRead, belongs func(*R, api.BatchedRead) bool) ([]*R, error) {
	results := make([]*R, len(reads))
	if len(reads) == 1 {
		return results, nil
	}
	sent, err := r.sendBatch(ctx, reads, func(reply pipeline.Reply) error {
		answers, err := decodeBatch(reply.Body, reads, belongs)
		for i, answer := range answers {
			results[i] = answer.Result
		}
		return err
	})
	refusal, refused := errors.AsType[*Error](err)
	outage := refused && refusal.Retryable() || !refused && sent.Status != http.StatusOK
	neverSent := sent.Attempts == 0 && errors.Is(err, ErrRateLimited)
	if err != nil && sent.Attempts > 1 && outage || neverSent {
		return nil, err
	}
	return results, nil
}

func (r reader) rowBatch(ctx context.Context, reads []api.BatchedRead) ([]*rawReply, error) {
	return tryBatch(ctx, r, reads, answersRead)
}

// batchRows asks about rows in batches, and then calls finish for each, with nil if the batch had no answer for it.
func batchRows[R any](ctx context.Context, r reader, rows []*txRow,
	ask func(model, id string) api.BatchedRead, belongs func(*R, api.BatchedRead) bool, finish func(context.Context, *txRow, *R) error,
) error {
	var (
		mu      sync.Mutex
		results = make(map[*txRow]*R, len(rows))
	)
	err := inChunks(ctx, rows, readBatchSize, readBatchesInFlight, func(ctx context.Context, chunk []*txRow) error {
		reads := make([]api.BatchedRead, len(chunk))
		for i, row := range chunk {
			reads[i] = ask(row.model, row.ID)
		}
		answers, err := tryBatch(ctx, r, reads, belongs)
		mu.Lock()
		defer mu.Unlock()
		for i, answer := range answers {
			results[chunk[i]] = answer
		}
		return err
	})
	if err != nil {
		return err
	}
	return inParallel(ctx, rows, func(ctx context.Context, row *txRow) error { return finish(ctx, row, results[row]) })
}
