package workloads

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/api"
)

var (
	errStale = errors.New("stale")
	// errRefused is a failure that a baseline's rules call for, and so no fault of the benchmark.
	errRefused = errors.New("refused")
	errBadRow  = fmt.Errorf("%w: the row is missing, or a value is taken", errRefused)
	errTimeUp  = errors.New("time is up")
	// errApplied is joined to the error of a call whose write was applied all the same.
	errApplied = errors.New("applied")
)

// A baseline is the generated client under a schedule of retries.
type baseline struct {
	api *api.Client

	rounds       int // of read and write; 0 for no bound
	pause        func(round int) time.Duration
	waitsOut429  bool
	readsBack    bool
	resendAtOnce bool          // the first time that a write is queued
	writeTurn    chan struct{} // if not nil, one write runs at a time

	mu     sync.Mutex
	random *rand.Rand
}

// newVendor follows the schedule of Ablo's TypeScript client.
func newVendor(via http.RoundTripper, seed uint64) (client, error) {
	b, err := newBaseline(via, seed)
	b.rounds, b.readsBack, b.resendAtOnce = 17, true, true
	b.writeTurn = make(chan struct{}, 1)
	b.pause = func(round int) time.Duration {
		return time.Duration(60+40*round)*time.Millisecond + b.jitter(60*time.Millisecond)
	}
	return b, err
}

// newPlain retries until it succeeds, with exponential backoff and full jitter.
func newPlain(via http.RoundTripper, seed uint64) (client, error) { return newPlainBaseline(via, seed) }

func newPlainBaseline(via http.RoundTripper, seed uint64) (*baseline, error) {
	b, err := newBaseline(via, seed)
	b.waitsOut429 = true
	b.pause = func(round int) time.Duration {
		return b.jitter(min(100*time.Millisecond<<min(round, 6), 5*time.Second))
	}
	return b, err
}

func newBaseline(via http.RoundTripper, seed uint64) (*baseline, error) {
	generated, err := api.NewClient(apiURL,
		api.WithHTTPClient(&http.Client{Transport: via}), api.WithRequestEditorFn(header("Authorization", "Bearer "+ablotest.APIKey)))
	return &baseline{api: generated, random: rand.New(rand.NewPCG(seed, 0))}, err
}

func header(name, value string) api.RequestEditorFn {
	return func(_ context.Context, req *http.Request) error {
		req.Header.Set(name, value)
		return nil
	}
}

func (b *baseline) jitter(upTo time.Duration) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Duration(b.random.Int64N(int64(upTo)))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return errTimeUp
	case <-time.After(d):
		return nil
	}
}

// A reply holds what the baselines use of a read or a receipt.
type reply struct {
	Data   json.RawMessage // a row, or a list of rows
	Stamp  int64
	Status string
}

type object = map[string]any

// send makes one request. It lets a request that has left finish, so that its outcome is known.
func (b *baseline) send(ctx context.Context, request func(context.Context) (*http.Response, error)) (reply, error) {
	for ctx.Err() == nil {
		response, err := request(context.WithoutCancel(ctx))
		if err != nil {
			return reply{}, err
		}
		var body struct {
			reply
			Code string
		}
		err = json.NewDecoder(response.Body).Decode(&body)
		response.Body.Close()
		switch {
		case err != nil || response.StatusCode == http.StatusOK:
			return body.reply, err
		case body.Code == "stale_context":
			return reply{}, errStale
		case body.Code == "mutate_update_entity_not_found" || body.Code == "unique_violation":
			return reply{}, errBadRow
		case body.Code != "rate_limit_exceeded":
			return reply{}, fmt.Errorf("unexpected %d %s", response.StatusCode, body.Code)
		case !b.waitsOut429:
			return reply{}, errRefused
		}
		seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
		if err != nil {
			return reply{}, err
		}
		if err := sleep(ctx, time.Duration(seconds)*time.Second+b.pause(0)); err != nil {
			return reply{}, err
		}
	}
	return reply{}, errTimeUp
}

// A stamped row comes with the position in the log at which it was read.
type stamped struct {
	counter
	stamp int64
}

func (b *baseline) read(ctx context.Context, id string) (stamped, error) {
	got, err := b.send(ctx, func(ctx context.Context) (*http.Response, error) { return b.api.GetModelRow(ctx, model, id) })
	if err != nil {
		return stamped{}, err
	}
	row := stamped{stamp: got.Stamp}
	err = json.Unmarshal(got.Data, &row.counter)
	return row, err
}

// A route sends a write's body under its idempotency key.
type route func(ctx context.Context, body io.Reader, key api.RequestEditorFn) (*http.Response, error)

func (b *baseline) update(ctx context.Context, id string, body object) error {
	return b.write(ctx, body, func(ctx context.Context, body io.Reader, key api.RequestEditorFn) (*http.Response, error) {
		return b.api.UpdateModelRowWithBody(ctx, model, id, nil, "application/json", body, key)
	})
}

func (b *baseline) create(ctx context.Context, id string) error {
	return b.write(ctx, object{"id": id, "data": object{"n": 1}}, func(ctx context.Context, body io.Reader, key api.RequestEditorFn) (*http.Response, error) {
		return b.api.CreateModelRowWithBody(ctx, model, nil, "application/json", body, key)
	})
}

func (b *baseline) commit(ctx context.Context, body object) error {
	return b.write(ctx, body, func(ctx context.Context, body io.Reader, key api.RequestEditorFn) (*http.Response, error) {
		return b.api.CommitWithBody(ctx, nil, "application/json", body, key)
	})
}

// write sends body, and resends it until it is confirmed.
func (b *baseline) write(ctx context.Context, body object, to route) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	key := header("Idempotency-Key", uuid.NewString())
	request := func(ctx context.Context) (*http.Response, error) { return to(ctx, bytes.NewReader(encoded), key) }
	if b.writeTurn != nil {
		b.writeTurn <- struct{}{}
		defer func() { <-b.writeTurn }()
	}
	receipt, err := b.send(ctx, request)
	if err != nil {
		return err
	}
	for resends := 0; receipt.Status == "queued"; resends++ {
		if resends > 0 || !b.resendAtOnce {
			time.Sleep(250 * time.Millisecond)
		}
		receipt, err = b.send(ctx, request)
		if err != nil {
			return errors.Join(err, errApplied)
		}
	}
	return nil
}

func (b *baseline) whileStale(ctx context.Context, attempt func() error) error {
	for round := 0; ; round++ {
		if err := attempt(); !errors.Is(err, errStale) {
			return err
		}
		if round+1 == b.rounds {
			return errRefused
		}
		if err := sleep(ctx, b.pause(round)); err != nil {
			return err
		}
	}
}

func (b *baseline) get(ctx context.Context, id string) (counter, error) {
	row, err := b.read(ctx, id)
	return row.counter, err
}

func (b *baseline) increment(ctx context.Context, id string) error {
	err := b.whileStale(ctx, func() error {
		row, err := b.read(ctx, id)
		if err != nil {
			return err
		}
		return b.update(ctx, id, object{"data": object{"n": row.N + 1}, "readAt": row.stamp, "onStale": "reject"})
	})
	if err != nil || !b.readsBack {
		return err
	}
	if _, err := b.read(ctx, id); err != nil {
		return errors.Join(err, errApplied)
	}
	return nil
}

func (b *baseline) incrementInTransaction(ctx context.Context, id string) error {
	return b.increment(ctx, id)
}

func (b *baseline) incrementCombined(ctx context.Context, id string) error {
	return b.increment(ctx, id)
}

func (b *baseline) updateAll(ctx context.Context, updates []update, r *recorder) {
	oneByOne(ctx, updates, r, func(u update) error { return b.update(ctx, u.id, object{"data": u.set}) })
}

func (b *baseline) createAll(ctx context.Context, ids []string, r *recorder) {
	oneByOne(ctx, ids, r, func(id string) error { return b.create(ctx, id) })
}

func oneByOne[T any](ctx context.Context, rows []T, r *recorder, write func(T) error) {
	const callers = 64
	together(callers, func(caller int) {
		for i := caller; i < len(rows) && ctx.Err() == nil; i += callers {
			r.call(ctx, func() error { return write(rows[i]) })
		}
	})
}

func (b *baseline) addUp(ctx context.Context, ids []string, total string) error {
	return b.addUpWith(ctx, ids, total, b.read)
}

func (b *baseline) addUpWith(ctx context.Context, ids []string, total string, read func(context.Context, string) (stamped, error)) error {
	return b.whileStale(ctx, func() error {
		rows := make([]stamped, len(ids))
		var reading errgroup.Group
		for i, id := range ids {
			reading.Go(func() (err error) {
				rows[i], err = read(ctx, id)
				return err
			})
		}
		if err := reading.Wait(); err != nil {
			return err
		}
		sum := 0
		var guards []object
		for _, row := range rows {
			sum += row.N
			guards = append(guards, object{"model": model, "id": row.ID, "readAt": row.stamp})
		}
		return b.commit(ctx, object{"operations": []object{operation("update", update{total, object{"n": sum}})}, "reads": guards})
	})
}

func operation(action string, u update) object {
	return object{"action": action, "model": model, "id": u.id, "data": u.set}
}
