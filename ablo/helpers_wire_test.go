package ablo_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
)

const (
	wireOrigin = "https://ablo.test"
	wireAPIKey = "sk_wire_0123456789abcdef"
)

type wireTask struct {
	ID     string `json:"id"`
	Status string `json:"status,omitempty"`
	Count  int    `json:"count,omitempty"`
}

// wire is a client whose requests are recorded and answered from a script.
type wire struct {
	*testing.T
	client *ablo.Client
	tasks  *ablo.Model[wireTask]

	mu   sync.Mutex
	sent []wireRequest
}

type wireRequest struct {
	*http.Request
	body string
	at   time.Time
}

func (r wireRequest) key() string { return r.Header.Get("Idempotency-Key") }

func (r wireRequest) String() string {
	return strings.TrimSpace(r.Method + " " + r.URL.RequestURI() + " " + r.body)
}

// wireScript answers requests in order. Its last entry repeats.
type wireScript []httpmock.Responder

// onWire runs a subtest on a fake clock.
func onWire(t *testing.T, name string, script wireScript, test func(*wire)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w, transport := &wire{T: t}, httpmock.NewMockTransport()
			transport.RegisterNoResponder(func(req *http.Request) (*http.Response, error) {
				n := w.record(req)
				if len(script) == 0 {
					t.Errorf("sent %s %s, want no request", req.Method, req.URL)
					return wireReply(400, "")(req)
				}
				return script[min(n, len(script)-1)](req)
			})
			w.adopt(ablo.NewClient(ablo.WithAPIKey(wireAPIKey), ablo.WithBaseURL(wireOrigin), ablo.WithHTTPClient(&http.Client{Transport: transport})))
			test(w)
		})
	})
}

func (w *wire) record(req *http.Request) (index int) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent = append(w.sent, wireRequest{req, string(body), time.Now()})
	return len(w.sent) - 1
}

// use changes the client's options.
func (w *wire) use(opts ...ablo.Option) {
	w.Helper()
	w.adopt(w.client.With(opts...))
}

func (w *wire) adopt(client *ablo.Client, err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
	w.client, w.tasks = client, ablo.NewModel[wireTask](client, "tasks")
}

func (w *wire) update(opts ...ablo.WriteOption) (ablo.Receipt, error) {
	return w.tasks.Update(w.Context(), "t1", ablo.Fields{"count": 1}, opts...)
}

func (w *wire) requests() []wireRequest {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.sent)
}

// wantSent compares every request so far with "METHOD URI BODY" lines.
func (w *wire) wantSent(lines ...string) {
	w.Helper()
	w.equal("requests", fmt.Sprint(w.requests()), fmt.Sprint(lines))
}

func (w *wire) equal(what string, got, want any) {
	w.Helper()
	if g, x := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != x {
		w.Errorf("%s:\n got %s\nwant %s", what, g, x)
	}
}

// errWireOrdinary stands for an error that matches no sentinel.
var errWireOrdinary = errors.New("an ordinary error")

// wantErr checks that err matches want and no other sentinel.
func (w *wire) wantErr(err, want error) {
	w.Helper()
	if !errors.Is(err, want) && (err == nil || !errors.Is(want, errWireOrdinary)) {
		w.Fatalf("got error %v, want %v", err, want)
	}
	for _, other := range []error{
		ablo.ErrOutcomeUnknown, ablo.ErrAlreadyApplied, ablo.ErrPartlyApplied, ablo.ErrKeyReused, ablo.ErrNotFound, ablo.ErrExists,
		ablo.ErrStale, ablo.ErrClaimed, ablo.ErrClaimLost, ablo.ErrRateLimited, ablo.ErrQuotaExceeded, ablo.ErrReplyTooLarge,
		ablo.ErrInvalid, ablo.ErrPrecondition, ablo.ErrLogRestored, ablo.ErrInputChanged, ablo.ErrNoData,
	} {
		if errors.Is(err, other) && !errors.Is(want, other) {
			w.Errorf("%v also matches %q", err, other)
		}
	}
}

func (w *wire) wantMention(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Errorf("got error %v, want one that mentions %q", err, text)
	}
}

func wireErrorAs[E error](w *wire, err error) E {
	w.Helper()
	found, ok := errors.AsType[E](err)
	if !ok {
		w.Fatalf("%v holds no %T", err, found)
	}
	return found
}

// wireReply answers with body, in which $KEY is the request's idempotency key.
// Headers come as name, value, name, value.
func wireReply(status int, body string, headers ...string) httpmock.Responder {
	return func(req *http.Request) (*http.Response, error) {
		resp := httpmock.NewStringResponse(status, strings.ReplaceAll(body, "$KEY", req.Header.Get("Idempotency-Key")))
		for pair := range slices.Chunk(headers, 2) {
			resp.Header.Add(pair[0], pair[1])
		}
		return resp, nil
	}
}

func wireRefusal(status int, code string, headers ...string) httpmock.Responder {
	return wireReply(status, `{"type":"AbloError","code":"`+code+`","message":"no"}`, headers...)
}

// wireReceipt takes further members, each after a comma.
func wireReceipt(status string, lastSyncID int, more string) httpmock.Responder {
	return wireReply(200, fmt.Sprintf(
		`{"object":"commit_receipt","clientTxId":"$KEY","serverTxId":"s1","success":true,"ops":1,"status":%q,"lastSyncId":%d%s}`,
		status, lastSyncID, more))
}

func wireRow(data string, stamp int) httpmock.Responder {
	return wireReply(200, fmt.Sprintf(`{"data":%s,"stamp":%d,"claims":[]}`, data, stamp))
}

// wireRecord is the record of a commit that updated one task.
func wireRecord(status, rowID string) httpmock.Responder {
	return wireReply(200, fmt.Sprintf(`{"id":"k","status":%q,"operations":[{"action":"update","model":"tasks","id":%q}],"receipt":{}}`, status, rowID))
}

func wireHang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

var (
	wireConfirmed   = wireReceipt("confirmed", 9, "")
	wireQueued      = wireReceipt("queued", 0, `,"correlationId":"c1"`)
	wireStale       = wireRefusal(409, "stale_context")
	wireKeyConflict = wireRefusal(409, "idempotency_conflict")
	wireNull        = wireReply(200, "null")
	wireLost        = httpmock.NewErrorResponder(io.ErrUnexpectedEOF)
	wireNoRoute     = httpmock.NewErrorResponder(&net.OpError{Op: "dial", Err: errors.New("connection refused")})
	wireHeldBack    = wireReceipt("confirmed", 0, `,"notifications":[{"scope":"row","target":{"model":"Tasks","id":"t1"},"readAt":7,"observedSyncId":8}]`)
)
