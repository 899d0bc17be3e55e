package campaign

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing/iotest"
	"time"
)

// Faults that the transport chooses.
const (
	lostRequest     = "lost request"
	lostReply       = "lost reply"
	lateRequest     = "request lands after its connection failed"
	lateDuplicate   = "late duplicate"
	delayedRequest  = "delayed request"
	delayedReply    = "delayed reply"
	cutRequest      = "truncated request"
	cutReply        = "truncated reply"
	shortReply      = "truncated reply that ends cleanly"
	limited         = "429"
	failedBefore    = "5xx before the effect"
	failedAfter     = "5xx after the effect"
	proxyPageBefore = "proxy page before the effect"
	proxyPageAfter  = "proxy page after the effect"
	proxyPageLate   = "proxy page, then the effect"
	cancelBefore    = "cancellation before a request"
	cancelAfter     = "cancellation after the effect"
)

// Faults that come about elsewhere.
const (
	limitedAfter     = "429 after an earlier attempt's effect"
	cancelTimed      = "cancellation at a random time"
	expiredKey       = "expired credential"
	crash            = "crash"
	restart          = "restart under a business key"
	partition        = "holder cut off for longer than its lease"
	preemption       = "preempted claim"
	abandoned        = "claim left to end with its context"
	unreleased       = "claim whose release fails"
	unrenewed        = "claim with NoHeartbeat"
	sharedUnknown    = "unknown outcome of a shared write"
	rateLimited      = "rate limit reached"
	postwindBefore   = "Postwind 500 before the effect"
	postwindAfter    = "Postwind 500 after the effect"
	postwindStuckKey = "Postwind storage timeout"
)

const (
	codeBeforeEffect   = "failed_before_effect"
	codeAfterEffect    = "failed_after_effect"
	codeStorageTimeout = "storage_timeout"
)

var transportFaults = []string{
	lostRequest, lostReply, lateRequest, lateDuplicate, delayedRequest, delayedReply, cutRequest, cutReply, shortReply,
	limited, failedBefore, failedAfter, proxyPageBefore, proxyPageAfter, proxyPageLate, cancelBefore, cancelAfter,
}

// faultsByCode are those that a simulator's refusal gives away.
var faultsByCode = map[string]string{
	"apikey_expired": expiredKey, "rate_limit_exceeded": rateLimited,
	codeBeforeEffect: postwindBefore, codeAfterEffect: postwindAfter, codeStorageTimeout: postwindStuckKey,
}

func allFaults() []string {
	return append([]string{
		limitedAfter, cancelTimed, expiredKey, crash, restart, partition, preemption, abandoned, unreleased, unrenewed, rateLimited,
		sharedUnknown, flooded, postwindBefore, postwindAfter, postwindStuckKey,
	}, transportFaults...)
}

var errReset = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}

// exchange is one request on its way.
type exchange struct {
	*process
	req  *http.Request
	body []byte
	dice *dice
	call *call // nil for what a client sends of its own accord
}

// RoundTrip is the faulty network between a process and its [Network].
func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	x := exchange{process: p, req: req, dice: p.dice}
	if req.Body != nil {
		var err error
		x.body, err = io.ReadAll(req.Body)
		if err = cmp.Or(err, req.Body.Close()); err != nil {
			return nil, err
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	x.checkNoEmptyUpdate()
	if p.dead.Load() || p.partitions.Load() > 0 {
		x.noteUpset(upset{process: p})
		return nil, errReset
	}
	if req.Method == http.MethodDelete && strings.Contains(req.URL.Path, "/claims/") && p.failingReleases.Load() > 0 {
		return nil, errReset
	}
	if !x.readsForCrowd() { // a client stops sharing reads if its transport looks for a caller's value
		x.call, _ = req.Context().Value(callKey{}).(*call)
	}
	if x.call != nil {
		x.dice = x.call.op.luck
		x.call.op.noteKey(req.Header.Get("Idempotency-Key"))
	}
	fault := x.choose()
	if x.call != nil {
		x.call.op.logf("%s %s: %s", req.Method, req.URL.Path, cmp.Or(fault, "sent"))
	}
	if fault != "" && fault != lateDuplicate {
		x.tally.add(byFault, fault)
	}
	if fault != "" {
		x.noteHarmToClaims()
	}
	resp, err := x.suffer(fault)
	if resp != nil {
		resp.Request = req
	}
	return resp, err
}

// noteHarmToClaims records that a request met a fault. That can explain the loss of any claim of the process
// only if renewals depend on the request. Otherwise it explains no more than the claim that made it.
func (x *exchange) noteHarmToClaims() {
	switch {
	case strings.HasSuffix(x.req.URL.Path, "/heartbeat"), x.mints():
		x.noteUpset(upset{process: x.process})
	case x.call != nil:
		x.noteUpset(upset{op: x.call.op})
	}
}

func (x *exchange) readsForCrowd() bool {
	return x.kind == crowdKind && strings.HasSuffix(x.req.URL.Path, "/reads")
}

func (x *exchange) mints() bool { return strings.Contains(x.req.URL.Path, "/capabilities") }

func (x *exchange) choose() string {
	if x.spared.Load() || x.call != nil && x.call.op.calm.Load() {
		return ""
	}
	if x.call != nil && x.req.Header.Get("Idempotency-Key") != "" {
		if fault := x.call.op.nextFault.Swap(nil); fault != nil {
			return *fault
		}
	}
	if x.call != nil && x.call.op.tookEffect.Load() && x.dice.percent(5) {
		x.call.throttled.Store(true)
	}
	if x.call != nil && x.call.throttled.Load() {
		return limited
	}
	// A shared read that is long on its way gives later reads the chance to be served from it.
	if x.readsForCrowd() && x.dice.percent(50) {
		return delayedReply
	}
	if !x.dice.percent(x.faultRate) {
		return ""
	}
	switch fault := pick(x.dice, transportFaults...); {
	case x.call == nil && (fault == cancelBefore || fault == cancelAfter),
		len(x.body) == 0 && fault == cutRequest,
		forPostwind(x.req) && (fault == failedBefore || fault == failedAfter): // its simulator fails from within
		return ""
	default:
		return fault
	}
}

// suffer plays the faults that strike on the way to the server.
func (x *exchange) suffer(fault string) (*http.Response, error) {
	switch fault {
	case lostRequest:
		return nil, errReset
	case lateRequest:
		x.deliverLate()
		return nil, errReset
	case cutRequest:
		req := x.copyOfRequest(context.Background())
		req.Body = io.NopCloser(x.cut(x.body, io.ErrUnexpectedEOF))
		x.deliver(req, 0)
		return nil, errReset
	case proxyPageLate:
		x.deliverLate()
		return proxyPage(http.StatusGatewayTimeout), nil
	case proxyPageBefore:
		return proxyPage(pick(x.dice, 502, 503, 504)), nil
	case failedBefore:
		return pick(x.dice, envelope(500, "commit_failed"), envelope(503, "instance_at_capacity")), nil
	case limited:
		if x.call != nil && x.call.op.tookEffect.Load() {
			x.tally.add(byFault, limitedAfter)
		}
		return envelope(429, "rate_limit_exceeded"), nil
	case cancelBefore:
		x.call.cancel()
	case delayedRequest:
		if err := x.delay(); err != nil {
			x.deliverLate()
			return nil, err
		}
	}
	resp, body, err := x.send()
	if err != nil {
		return nil, err
	}
	return x.sufferReply(fault, resp, body)
}

// sufferReply plays the faults that strike once the server has answered.
func (x *exchange) sufferReply(fault string, resp *http.Response, body []byte) (*http.Response, error) {
	var delivered io.Reader = bytes.NewReader(body)
	switch fault {
	case lostReply:
		return nil, errReset
	case failedAfter:
		return pick(x.dice, envelope(500, "commit_failed"), envelope(504, "commit_no_result")), nil
	case proxyPageAfter:
		return proxyPage(pick(x.dice, 502, 503, 504)), nil
	case cancelAfter:
		if x.call.cancel(); x.dice.percent(70) {
			return nil, context.Canceled
		}
	case delayedReply:
		if err := x.delay(); err != nil {
			return nil, err
		}
	case lateDuplicate:
		// No client can know of a copy of a request that it saw refused.
		if resp.StatusCode/100 == 2 {
			x.tally.add(byFault, fault)
			if strings.HasSuffix(x.req.URL.Path, "/claim") {
				x.mu.Lock()
				x.copiedAcquires = append(x.copiedAcquires, string(x.body))
				x.mu.Unlock()
				x.deliverCopiedAcquire()
			} else {
				x.deliverLate()
			}
		}
	case cutReply:
		delivered = x.cut(body, io.ErrUnexpectedEOF)
	case shortReply:
		delivered, resp.ContentLength = x.cut(body, io.EOF), -1
		resp.Header.Del("Content-Length")
	}
	resp.Body = io.NopCloser(delivered)
	return resp, nil
}

func (x *exchange) copyOfRequest(ctx context.Context) *http.Request {
	req := x.req.Clone(ctx)
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = io.NopCloser(bytes.NewReader(x.body))
	}
	return req
}

func (x *exchange) send() (*http.Response, []byte, error) {
	resp, err := x.episode.client.Transport.RoundTrip(x.copyOfRequest(x.req.Context()))
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case resp.StatusCode/100 != 2:
		// A client answers for its own use of a limit that it is told, but not for the key that others share.
		if resp.StatusCode == http.StatusTooManyRequests && (x.setup.old || x.mints()) {
			x.noteHarmToClaims()
		}
		for code, fault := range faultsByCode {
			if bytes.Contains(body, []byte(`"`+code+`"`)) {
				x.tally.add(byFault, fault)
			}
		}
	case x.call != nil && x.req.Header.Get("Idempotency-Key") != "":
		x.call.op.tookEffect.Store(true)
	}
	return resp, body, nil
}

func (x *exchange) deliverLate() {
	x.deliver(x.copyOfRequest(context.Background()), 1+x.dice.below(maxLateness))
}

func (x *exchange) deliverCopiedAcquire() {
	req := x.copyOfRequest(context.Background())
	x.after(1+x.dice.below(maxLateness), func() {
		before := x.ablo.AllHolders()
		serve(x.episode, req)
		x.noteDisplaced(before, string(x.body))
	})
}

// deliver hands the server a request whose answer nobody waits for.
func (x *exchange) deliver(req *http.Request, ticks int) {
	x.after(ticks, func() {
		defer func() { // a simulator hangs up on a truncated request
			if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
				panic(p)
			}
		}()
		serve(x.episode, req)
	})
}

// cut reads as a part of body, and then gives end.
func (x *exchange) cut(body []byte, end error) io.Reader {
	return io.MultiReader(bytes.NewReader(body[:x.dice.below(max(len(body), 1))]), iotest.ErrReader(end))
}

// delay sometimes outlasts the attempt.
func (x *exchange) delay() error {
	return pause(x.req.Context(), x.ticks(x.dice.below(attemptTimeout*4/3)))
}

func pause(ctx context.Context, d time.Duration) error {
	if d <= 0 { // see pipeline.Sleep
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func proxyPage(status int) *http.Response {
	return answer(status, "text/html", "<html><body><h1>"+http.StatusText(status)+"</h1></body></html>")
}

func envelope(status int, code string) *http.Response {
	return answer(status, "application/json", fmt.Sprintf(`{"type":"AbloError","code":%q,"message":"Injected."}`, code))
}

func answer(status int, contentType, body string) *http.Response {
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {contentType}},
		Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)),
	}
}
