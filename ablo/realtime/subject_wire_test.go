package realtime_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

// groupDropper plays a server that ignores the groups of a mint.
type groupDropper struct{ next http.RoundTripper }

func (d groupDropper) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/api/v1/capabilities" {
		body, _ := io.ReadAll(r.Body)
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte("syncGroups"), []byte("xxxxGroups"), 1)))
	}
	return d.next.RoundTrip(r)
}

func TestSubjectGroupsDroppedByTheMint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		live := stream.New(tenantSim())
		dropping := ablo.WithHTTPClient(&http.Client{Transport: groupDropper{live}})
		for _, err := range realtime.Changes(ctx, live.Client(dropping), ablo.AfterPosition(0), realtime.Groups("team:2")) {
			wantHidden(t, err)
		}
		_, err := ablo.NewModel[task](live.Client(dropping, asTeam("2")), "tasks").Claim(ctx, "b")
		wantHidden(t, err)
	})
}
