package feed

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// fakeLog serves a log in which the change at position i+1 is to the row rows[i].
type fakeLog struct {
	rows     []string
	failures int // so many requests get a gateway's error page first
}

func (f *fakeLog) RoundTrip(req *http.Request) (*http.Response, error) {
	if f.failures > 0 {
		f.failures--
		return httpmock.NewStringResponse(http.StatusOK, "<html>"), nil
	}
	if !strings.HasSuffix(req.URL.Path, "/logs") {
		return httpmock.NewStringResponse(http.StatusOK, fmt.Sprintf(`{"data":[],"stamp":%d}`, len(f.rows))), nil
	}
	number, _, _ := strings.Cut(req.URL.Query().Get("after"), ".")
	after, _ := strconv.Atoi(number)
	var entries []string
	for i := after; i < len(f.rows); i++ {
		entries = append(entries, fmt.Sprintf(`{"id":%d,"op":"update","model":"tasks","recordId":%q}`, i+1, f.rows[i]))
	}
	return httpmock.NewStringResponse(http.StatusOK, fmt.Sprintf(`{"data":[%s],"has_more":false}`, strings.Join(entries, ","))), nil
}

// readsOnly is the policy of an API whose every request is a read that is answered with 200.
type readsOnly struct{ pipeline.Policy }

func (readsOnly) Kind(string, string) pipeline.Kind { return pipeline.Read }

func (f *fakeLog) open(t *testing.T) Log {
	t.Helper()
	var config pipeline.Config
	err := errors.Join(config.SetAPIKey("key"), config.SetBaseURL("https://ablo.test"), config.SetHTTPClient(&http.Client{Transport: f}))
	if err != nil {
		t.Fatal(err)
	}
	pipe, err := pipeline.New(&pipeline.Service{Name: "ablo", Policy: readsOnly{}}, config)
	if err != nil {
		t.Fatal(err)
	}
	return New(Source{Pipe: pipe.WithoutRetries()})
}

func TestEveryWayOfReadingNoticesARestore(t *testing.T) {
	for name, c := range map[string]struct {
		later []string
		want  error
	}{
		"the log only grew":             {[]string{"a", "b", "c"}, nil},
		"the log is shorter":            {[]string{"a"}, ErrRestored},
		"another change has a position": {[]string{"a", "x", "c"}, ErrRestored},
	} {
		t.Run(name, func(t *testing.T) {
			server := &fakeLog{rows: []string{"a", "b"}}
			log, ctx := server.open(t), t.Context()
			checkpoint, checkpointErr := log.Checkpoint(ctx)
			stream := log.Stream("", nil)
			position, last, locateErr := stream.Locate(ctx, Now())
			if err := errors.Join(checkpointErr, locateErr); err != nil {
				t.Fatal(err)
			}
			got := map[string]error{}
			for change, err := range log.Watch(ctx, Query{}) {
				if got["Watch"] = err; change.Position == 3 {
					break
				}
				server.rows = c.later
			}
			for _, err := range log.All(ctx, Query{Start: AfterCursor(checkpoint.head)}) {
				got["All"] = err
			}
			got["Checkpoint"], got["Stream"] = checkpoint.Verify(ctx), stream.CheckHistory(ctx, last, position)
			for _, way := range []string{"Watch", "All", "Checkpoint", "Stream"} {
				if !errors.Is(got[way], c.want) {
					t.Errorf("%s gave %v, want %v", way, got[way], c.want)
				}
			}
		})
	}
}

func TestWatchWaitsOutAnOutageWithDoublingWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fakeLog{rows: []string{"a"}}
		var failedAt []time.Time
		ctx := WithTrace(t.Context(), Trace{Failed: func(error) { failedAt = append(failedAt, time.Now()) }})
		var rows []string
		for change, err := range server.open(t).Watch(ctx, Query{}) {
			if rows = append(rows, change.RowID); err != nil || len(rows) == 2 {
				break
			}
			server.rows, server.failures = []string{"a", "b"}, 5
		}
		if !slices.Equal(rows, []string{"a", "b"}) || len(failedAt) != 5 {
			t.Fatalf("got the rows %q after %d failures, want a and b after 5", rows, len(failedAt))
		}
		if wait := time.Since(failedAt[4]); wait < 12*time.Second || wait > 20*time.Second {
			t.Errorf("the fifth wait took %v, want about 16s", wait)
		}
	})
}

func TestWhichFailuresAreOutages(t *testing.T) {
	for _, c := range []struct {
		err            error
		answered, want bool
	}{
		{&refusal.Error{Status: http.StatusServiceUnavailable}, false, true},
		{&refusal.Error{Status: http.StatusForbidden}, true, false},
		{&refusal.Error{Status: http.StatusTooManyRequests, Code: refusal.CodeQuotaExceeded}, true, false},
		{CredentialError{errors.New("the vault is down")}, false, false},
		{CredentialError{errors.New("the vault is down")}, true, true},
		{pipeline.ErrMalformed, true, false},
	} {
		if _, got := Outage(c.err, c.answered); got != c.want {
			t.Errorf("Outage(%v, %t) = %t", c.err, c.answered, got)
		}
	}
}
