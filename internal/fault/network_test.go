package fault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
)

const origin = "http://api.test"

// echo returns a network whose handler takes the given time, counts its run and answers 201 with the body.
func echo(takes time.Duration) (*Network, *atomic.Int64) {
	runs := new(atomic.Int64)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if wait(r.Context(), takes) {
			runs.Add(1)
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(body)
	})
	return NewNetwork(handler, 1, func(w http.ResponseWriter, status int, code string) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"code":%q}`, code)
	}), runs
}

// send returns the reply as "status [Retry-After] body".
func send(ctx context.Context, via http.RoundTripper, method, url string, body io.Reader) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer secret")
	req.Header.Set("X-Trace", "7")
	resp, err := via.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %v %s", resp.StatusCode, resp.Header["Retry-After"], text), err
}

func TestFaultsOnEveryTransport(t *testing.T) {
	transports := map[string]func(*testing.T, *Network) (http.RoundTripper, string){
		"direct": func(_ *testing.T, n *Network) (http.RoundTripper, string) { return n, origin },
		"httpmock": func(_ *testing.T, n *Network) (http.RoundTripper, string) {
			mock := httpmock.NewMockTransport()
			mock.RegisterNoResponder(n.RoundTrip)
			return mock, origin
		},
		"socket": func(t *testing.T, n *Network) (http.RoundTripper, string) {
			server := httptest.NewServer(n)
			t.Cleanup(server.Close)
			return server.Client().Transport, server.URL
		},
	}
	for name, connect := range transports {
		for _, c := range []struct {
			name                  string
			fault                 Fault
			reply                 string // its start; empty for a loss
			status, handlerStatus int
		}{
			{"lost request", Fault{LoseRequest: true}, "", 0, 0},
			{"lost reply", Fault{LoseReply: true}, "", 0, 201},
			{"slow request", Fault{Delay: 1}, "201 [] hi", 201, 201},
			{"slow reply", Fault{Delay: 1, AfterEffect: true}, "201 [] hi", 201, 201},
			{"proxy", Fault{Status: 502}, "502 [] <html>", 502, 0},
			{"body", Fault{Status: 200, Body: "{", AfterEffect: true}, "200 [] {", 200, 201},
			{"code", Fault{Status: 429, Code: "slow", Header: http.Header{"retry-after": {"9"}}}, `429 [9] {"code":"slow"}`, 429, 0},
		} {
			t.Run(name+"/"+c.name, func(t *testing.T) {
				n, runs := echo(0)
				via, base := connect(t, n)
				c.fault.Times = 1
				n.Inject(c.fault)

				got, err := send(t.Context(), via, "POST", base+"/a%2Fb?x=1", strings.NewReader("hi"))
				if (err != nil) != (c.reply == "") || !strings.HasPrefix(got, c.reply) {
					t.Errorf("got %q, %v; want %q", got, err, c.reply)
				}
				if (runs.Load() == 1) != (c.handlerStatus != 0) {
					t.Errorf("the handler ran %d times", runs.Load())
				}
				if got, err := send(t.Context(), via, "POST", base, nil); got != "201 [] " {
					t.Errorf("after the fault was spent: %q, %v", got, err)
				}
				log := n.Requests()
				if r := log[0]; r.Method != "POST" || r.Path != "/a%2Fb" || r.Query.Get("x") != "1" || string(r.Body) != "hi" ||
					r.Header.Get("X-Trace") != "7" || r.Header.Get("Authorization") != "" ||
					r.Status != c.status || r.HandlerStatus != c.handlerStatus || r.Fault == nil || log[1].Fault != nil {
					t.Errorf("log: %+v", log)
				}
			})
		}
	}
}

func TestRoutes(t *testing.T) {
	requests := []string{"GET /m/a", "PATCH /m/a", "PATCH /m/a/b%2Fc", "PATCH /m", "PATCH /other"}
	for route, want := range map[string]string{
		"": "xxxxx", "PATCH": ".xxxx", "/m/": "xxx..", "PATCH /m/": ".xx..", "PATCH /m/{model}/{id}": "..x..", "/m": "...x.",
	} {
		n, _ := echo(0)
		n.Inject(Fault{Route: route, LoseRequest: true})
		if got := losses(n, requests); got != want {
			t.Errorf("%q hit %s, want %s", route, got, want)
		}
		n.ClearFaults()
		if got := losses(n, requests); got != "....." {
			t.Errorf("%q hit %s after ClearFaults", route, got)
		}
	}
}

// losses sends each "METHOD /path" and marks those that fail with an x.
func losses(n *Network, requests []string) (marks string) {
	for _, request := range requests {
		method, path, _ := strings.Cut(request, " ")
		if _, err := send(context.Background(), n, method, origin+path, nil); err != nil {
			marks += "x"
		} else {
			marks += "."
		}
	}
	return marks
}

func TestChanceIsSeeded(t *testing.T) {
	run := func() string {
		n, _ := echo(0)
		n.Inject(Fault{Chance: 0.2, LoseReply: true})
		return losses(n, slices.Repeat([]string{"GET /"}, 1000))
	}
	first := run()
	if hits := strings.Count(first, "x"); hits < 150 || hits > 250 {
		t.Errorf("%d hits in 1000, want about 200", hits)
	}
	if run() != first {
		t.Error("one seed gave two sequences")
	}
}

func TestTimesHoldsUnderConcurrency(t *testing.T) {
	n, runs := echo(0)
	n.Inject(Fault{Times: 30, LoseRequest: true})
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			_, _ = send(t.Context(), n, "GET", origin, nil)
			n.Requests()
		})
	}
	callers.Wait()
	if runs.Load() != 70 || n.RequestCount() != 100 {
		t.Errorf("%d of %d requests ran, want 70 of 100", runs.Load(), n.RequestCount())
	}
}

func TestCallerGivesUp(t *testing.T) {
	for name, c := range map[string]struct {
		faults []Fault
		takes  time.Duration
		runs   int64
	}{
		"slow handler": {nil, time.Minute, 1},
		"slow request": {[]Fault{{Delay: time.Hour}}, 0, 0},
		"slow reply":   {[]Fault{{Delay: time.Hour, AfterEffect: true}}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // fails if a goroutine is left
				n, runs := echo(c.takes)
				n.Inject(c.faults...)
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				start := time.Now()
				if _, err := send(ctx, n, "POST", origin, nil); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
				time.Sleep(c.takes)
				synctest.Wait()
				if runs.Load() != c.runs {
					t.Errorf("the handler finished %d times, want %d", runs.Load(), c.runs)
				}
			})
		})
	}
}

func TestStalledBodyIsClosed(t *testing.T) {
	for _, patience := range []time.Duration{0, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			n, runs := echo(0)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			body, feed := io.Pipe()
			_, err := send(ctx, n, "POST", origin, body)
			_, fed := feed.Write([]byte("x"))
			if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(fed, io.ErrClosedPipe) || runs.Load() != 0 {
				t.Errorf("call: %v; body: %v; runs: %d", err, fed, runs.Load())
			}
		})
	}
}

func TestHandlerPanicIsAnError(t *testing.T) {
	n := NewNetwork(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("boom") }), 0, nil)
	if _, err := send(t.Context(), n, "GET", origin, nil); err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("got %v", err)
	}
}

func TestLogIsBounded(t *testing.T) {
	n, _ := echo(0)
	losses(n, append(slices.Repeat([]string{"GET /old"}, maxLoggedRequests), "GET /new"))
	if log := n.Requests(); len(log) != maxLoggedRequests || log[len(log)-1].Path != "/new" || n.RequestCount() != maxLoggedRequests+1 {
		t.Errorf("kept %d of %d", len(log), n.RequestCount())
	}

	big := strings.Repeat("x", maxLoggedBody+10)
	for range 17 {
		w := httptest.NewRecorder()
		n.ServeHTTP(w, httptest.NewRequest("POST", "/", strings.NewReader(big)))
		if w.Body.String() != big {
			t.Fatalf("the handler got %d bytes of %d", w.Body.Len(), len(big))
		}
	}
	if log := n.Requests(); len(log) != 15 || !log[0].Truncated || len(log[0].Body) != maxLoggedBody {
		t.Errorf("kept %d requests, the first with %d bytes", len(log), len(log[0].Body))
	}
}

func TestInjectRefusesWhatCannotWork(t *testing.T) {
	for want, f := range map[string]Fault{
		"does nothing":      {},
		"Chance 20":         {Chance: 20, LoseReply: true},
		"Chance NaN":        {Chance: math.NaN(), LoseReply: true},
		"Times -1":          {Times: -1, LoseReply: true},
		"Delay -1s":         {Delay: -time.Second},
		"LateEffect -1s":    {Status: 504, LateEffect: -time.Second},
		"LateEffect but":    {LoseReply: true, LateEffect: 1},
		"Status 42":         {Status: 42},
		"no Status":         {Code: "x"},
		"Code and Body":     {Status: 500, Code: "x", Body: "y"},
		"more than one":     {LoseReply: true, Status: 500},
		"has no effect":     {LoseRequest: true, AfterEffect: true},
		"upper-case method": {Route: "patch /m/", Status: 500},
		"starts with":       {Route: "api/v1/", Status: 500},
		"a space":           {Route: "GET/m", Status: 500},
		"by query":          {Route: "/m?a=1", Status: 500},
		"wildcard":          {Route: "/m/{id", Status: 500},
	} {
		t.Run(want, func(t *testing.T) {
			n, _ := echo(0)
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panic: %s", got)
				}
				if losses(n, []string{"GET /"}) != "." {
					t.Error("the valid fault beside it was added")
				}
			}()
			n.Inject(Fault{LoseRequest: true}, f)
		})
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	n, _ := echo(0)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := send(b.Context(), n, "POST", origin, strings.NewReader("{}")); err != nil {
			b.Fatal(err)
		}
	}
}
