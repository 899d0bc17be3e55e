package pipeline

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// limiter answers a request that arrives at the given time. Calls are serial.
type limiter func(at time.Duration) (Reply, Verdict)

func stating(limit, remaining int, reset time.Duration) http.Header {
	return http.Header{
		"X-Ratelimit-Limit":     {fmt.Sprint(limit)},
		"X-Ratelimit-Remaining": {fmt.Sprint(remaining)},
		"X-Ratelimit-Reset":     {fmt.Sprint(math.Ceil(reset.Seconds()))},
	}
}

func allow(h http.Header) (Reply, Verdict) { return Reply{Status: http.StatusOK, Header: h}, Verdict{} }

func refuse(h http.Header, after time.Duration) (Reply, Verdict) {
	return Reply{Status: http.StatusTooManyRequests, Header: h},
		Verdict{Resend: true, RetryAfter: (after + time.Second - 1).Truncate(time.Second)}
}

// load runs 32 callers, spread over the pacers of several processes, for span.
func load(t *testing.T, server limiter, processes int, latency, span time.Duration) (served, refused float64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), span)
	defer cancel()
	var (
		mu      sync.Mutex
		callers sync.WaitGroup
		pacers  = make([]pacer, processes)
		began   = time.Now()
	)
	for i := range 32 {
		callers.Go(func() {
			for p, again := &pacers[i%processes], false; ctx.Err() == nil; {
				window, err := p.admit(ctx, &Options{}, again, time.Minute)
				if err != nil {
					return
				}
				mu.Lock()
				reply, verdict := server(time.Since(began))
				if again = verdict.Resend; again {
					refused++
				} else {
					served++
				}
				mu.Unlock()
				time.Sleep(latency)
				p.done(window, reply, verdict, time.Minute)
				_ = Sleep(ctx, verdict.RetryAfter)
			}
		})
	}
	callers.Wait()
	for i := range pacers {
		if n := pacers[i].inFlight; n != 0 {
			t.Errorf("%d requests are still counted as in flight", n)
		}
	}
	return served, refused
}

func TestPacerRecoversFromOneRefusal(t *testing.T) {
	roomy := func(at time.Duration) http.Header { return stating(1e6, 9e5, time.Minute-at%time.Minute) }
	none := func(time.Duration) http.Header { return nil }
	for name, c := range map[string]struct {
		usual, refusal func(time.Duration) http.Header
		latency, span  time.Duration
	}{
		"no headers":             {none, none, 100 * time.Millisecond, 30 * time.Second},
		"no headers, slow calls": {none, none, 10 * time.Second, 10 * time.Minute},
		"headers on the refusal": {none, func(time.Duration) http.Header { return stating(100, 0, time.Second) }, 100 * time.Millisecond, 30 * time.Second},
		"a proxy's refusal":      {roomy, none, 100 * time.Millisecond, 30 * time.Second},
		"another limit's":        {roomy, roomy, 100 * time.Millisecond, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				requests := 0
				served, _ := load(t, func(at time.Duration) (Reply, Verdict) {
					if requests++; requests == 64 {
						return refuse(c.refusal(at), time.Second)
					}
					return allow(c.usual(at))
				}, 1, c.latency, c.span)
				share := served / float64(32*c.span/c.latency)
				if t.Logf("%.2f of the unpaced rate", share); share < 0.8 {
					t.Fail()
				}
			})
		})
	}
}

func TestPacerDoesNotHoldALoneCallerToAnUnspentWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pacer
		began := time.Now()
		for i := range 3 {
			window, err := p.admit(t.Context(), &Options{}, i == 2, time.Minute)
			if err != nil {
				t.Fatal(err)
			}
			reply, verdict := allow(stating(100, 90, 50*time.Second))
			if i == 1 {
				reply, verdict = refuse(nil, time.Second)
			}
			p.done(window, reply, verdict, time.Minute)
		}
		if waited := time.Since(began); waited != time.Second {
			t.Errorf("waited %v after a Retry-After of 1s", waited)
		}
	})
}

// Each limiter allows 100 requests in 10 s.
func TestPacerFollowsOtherKindsOfLimit(t *testing.T) {
	const quota, period = 100, 10 * time.Second
	bucket := func() limiter {
		var full time.Duration
		return func(at time.Duration) (Reply, Verdict) {
			if full = max(full, at); full+period/quota-at > period {
				return refuse(stating(quota, 0, full-at), full+period/quota-at-period)
			}
			full += period / quota
			return allow(stating(quota, int((period-full+at)*quota/period), full-at))
		}
	}
	sliding := func() limiter {
		var log []time.Duration
		return func(at time.Duration) (Reply, Verdict) {
			for len(log) > 0 && log[0]+period <= at {
				log = log[1:]
			}
			if len(log) == quota {
				return refuse(stating(quota, 0, log[0]+period-at), log[0]+period-at)
			}
			log = append(log, at)
			return allow(stating(quota, quota-len(log), log[0]+period-at))
		}
	}
	for kind, build := range map[string]func() limiter{"bucket": bucket, "sliding": sliding} {
		for _, headers := range []bool{true, false} {
			for _, processes := range []int{1, 2} {
				t.Run(fmt.Sprintf("%s,headers=%t,processes=%d", kind, headers, processes), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						server := build()
						served, refused := load(t, func(at time.Duration) (Reply, Verdict) {
							reply, verdict := server(at)
							if !headers {
								reply.Header = nil
							}
							return reply, verdict
						}, processes, 20*time.Millisecond, 20*period)
						used, wasted := served/(20*quota), refused/(served+refused)
						if t.Logf("used %.2f of the allowance; %.2f refused", used, wasted); used < 0.85 || wasted > 0.4 {
							t.Fail()
						}
					})
				})
			}
		}
	}
}
