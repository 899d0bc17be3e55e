package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestRenewing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		credential := Renewing(func(ctx context.Context) (string, time.Time, error) {
			return fmt.Sprint("k", calls.Add(1)), time.Now().Add(time.Hour), Sleep(ctx, time.Second)
		})
		want := func(expired, key string, wait time.Duration) {
			t.Helper()
			began := time.Now()
			if got, err := credential.header(t.Context(), expired); got != bearer+key || err != nil || time.Since(began) != wait {
				t.Errorf("got %q, %v after %v, want %s after %v", got, err, time.Since(began), key, wait)
			}
		}
		giveUp := func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			if _, err := credential.header(ctx, ""); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want the deadline", err)
			}
		}

		var callers sync.WaitGroup // share one renewal, which outlives one who gives up
		for range 5 {
			callers.Go(func() { want("", "k1", time.Second) })
		}
		synctest.Wait()
		giveUp()
		callers.Wait()

		time.Sleep(41 * time.Minute)
		want("", "k1", 0) // renewed early, with no wait
		time.Sleep(2 * time.Second)
		want(bearer+"k1", "k2", 0)
		want(bearer+"k2", "k3", time.Second)

		time.Sleep(2 * time.Hour)
		giveUp() // the last caller takes the renewal with it
		want("", "k5", time.Second)
	})
}

func TestRenewingRelaysAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken atomic.Bool
		own := Renewing(func(context.Context) (string, time.Time, error) {
			if broken.Load() {
				panic("source")
			}
			return "k", time.Now().Add(time.Hour), nil
		})
		minted := Renewing(func(ctx context.Context) (string, time.Time, error) {
			_, err := own.header(ctx, "")
			return "m", time.Time{}, err
		})
		want := func(what string, credential Credential, panicked any) {
			defer func() {
				if got := recover(); got != panicked {
					t.Errorf("%s: recovered %v, want %v", what, got, panicked)
				}
			}()
			if _, err := credential.header(t.Context(), ""); err != nil {
				t.Errorf("%s: %v", what, err)
			}
		}
		broken.Store(true)
		want("a waiting caller", own, "source")
		want("a mint that needs the source", minted, "source")
		broken.Store(false)
		want("once the source works", minted, nil)

		broken.Store(true)
		time.Sleep(41 * time.Minute)
		want("the caller who starts an early renewal", own, nil)
		synctest.Wait()
		want("the next caller", own, "source")
		want("the one after", own, nil)
	})
}
