package campaign

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/postwind"
)

// wireWrite is a shape of write that net/http's resend rules tell from the others.
type wireWrite struct {
	name, method, body string
	once               bool // a second run would be a second effect
}

var wireWrites = []wireWrite{
	{name: "keyed", method: http.MethodPost, body: `{"name":"a"}`},
	{name: "keyed bodiless", method: http.MethodPost},
	{name: "repeatable bodiless", method: http.MethodDelete},
	{name: "unkeyed", method: http.MethodPatch, body: `{"name":"a"}`, once: true},
	{name: "unkeyed bodiless", method: http.MethodPatch, once: true},
}

// resendRig is a server that counts each write's arrivals and runs, and strikes its first arrival.
type resendRig struct {
	url            string
	transport      *http.Transport
	arrivals, runs atomic.Int32
	stop           func()
}

// newResendRig leaves a used connection in the pool, since net/http resends only on those.
func newResendRig(t *testing.T, p protocol, fault socketFault, later int) *resendRig {
	rig := &resendRig{transport: p.transport()}
	url, stop := p.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if (r.ProtoMajor == 2) != (p == http2) {
			t.Errorf("the request came over %s", r.Proto)
		}
		switch {
		case r.Method == http.MethodGet:
		case later != http.StatusOK && rig.arrivals.Load() > 1:
			w.WriteHeader(later)
		default:
			rig.runs.Add(1)
		}
	}), func(r *http.Request) *socketFault {
		first := r.Method != http.MethodGet && rig.arrivals.Add(1) == 1
		if fault.name == closeWhenIdle.name {
			first = r.Method == http.MethodGet
		}
		if first {
			return &fault
		}
		return nil
	})
	rig.url, rig.stop = url, func() { rig.transport.CloseIdleConnections(); stop() }
	if resp, err := (&http.Client{Transport: rig.transport}).Get(url); err == nil {
		resp.Body.Close()
	}
	return rig
}

func (w wireWrite) request(url string) *http.Request {
	req, _ := http.NewRequest(w.method, url+"/api/v1/things", strings.NewReader(w.body))
	req.Header.Set("Idempotency-Key", "k")
	return req
}

func TestSocketResendsNeverHideDoubt(t *testing.T) {
	for _, p := range protocols {
		for _, fault := range p.faults() {
			t.Run(string(p)+"/"+fault.name, func(t *testing.T) {
				var all sync.WaitGroup
				for _, write := range wireWrites {
					// A refusal of the second copy is what a hidden resend would pass off as "not applied".
					for _, later := range []int{http.StatusOK, http.StatusUnauthorized} {
						all.Go(func() {
							if err := checkResend(t, p, fault, write, later); err != nil {
								t.Errorf("%s write, then %d: %v", write.name, later, err)
							}
						})
					}
				}
				all.Wait()
			})
		}
	}
}

func checkResend(t *testing.T, p protocol, fault socketFault, write wireWrite, later int) error {
	rig := newResendRig(t, p, fault, later)
	client, err := postwind.NewClient(postwind.WithAPIKey("test"), postwind.WithBaseURL(rig.url),
		postwind.WithHTTPClient(&http.Client{Transport: rig.transport}), postwind.WithRetry(postwind.RetryPolicy{MinWait: time.Millisecond}))
	if err != nil {
		return err
	}
	var seen postwind.Response
	resp, err := client.Doer(postwind.Capture(&seen)).Do(write.request(rig.url))
	if err == nil {
		resp.Body.Close()
	}
	rig.stop()

	arrivals, runs := int(rig.arrivals.Load()), int(rig.runs.Load())
	applied, unknown := err == nil && resp.StatusCode == http.StatusOK, errors.Is(err, postwind.ErrOutcomeUnknown)
	var problem string
	switch {
	case arrivals > seen.Attempts:
		problem = "the transport resent it"
	case runs > 0 && !applied && !unknown:
		problem = "it ran and was reported as not applied"
	case runs == 0 && applied:
		problem = "it never ran and was reported as applied"
	case runs > 1 && write.once:
		problem = "it ran twice"
	case runs > 1 && seen.IdempotencyKey != "" && !seen.MayBeDuplicate:
		problem = "its second run was not flagged"
	case !fault.answers && seen.Attempts == 1 && !unknown:
		problem = "the fault did not strike"
	case !write.once && later == http.StatusOK && !applied:
		problem = "it did not recover"
	default:
		return nil
	}
	return fmt.Errorf("%s: %d attempts, %d arrivals, %d runs, error %v", problem, seen.Attempts, arrivals, runs, err) //nolint:errorlint // may be nil
}

// Without the pipeline the same faults do make net/http run a write twice, so the test above can fail.
func TestSocketFaultsMakeBareTransportResend(t *testing.T) {
	resent := map[protocol]string{http1: "reset after,close after", http2: "GOAWAY below after,refused stream after,protocol error after"}
	for _, p := range protocols {
		for _, fault := range p.faults() {
			if !strings.Contains(","+resent[p]+",", ","+fault.name+",") {
				continue
			}
			rig := newResendRig(t, p, fault, http.StatusOK)
			resp, err := rig.transport.RoundTrip(wireWrites[0].request(rig.url))
			if err == nil {
				resp.Body.Close()
			}
			if rig.stop(); err != nil || rig.runs.Load() != 2 {
				t.Errorf("%s, %s: %d runs, error %v", p, fault.name, rig.runs.Load(), err)
			}
		}
	}
}
