package realtime_test

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

// frameCutter ends the first socket after the header of its first frame.
type frameCutter struct {
	next http.RoundTripper
	cut  bool
}

func (c *frameCutter) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(r)
	if err == nil && resp.StatusCode == http.StatusSwitchingProtocols && !c.cut {
		c.cut = true
		resp.Body = struct {
			io.Reader
			io.WriteCloser
		}{io.LimitReader(resp.Body, 2), resp.Body.(io.WriteCloser)}
	}
	return resp, err
}

func TestConnectionCutInsideAFrameIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New()
		seed(sim, 0, 1)
		live := stream.New(sim)
		client := live.Client(ablo.WithHTTPClient(&http.Client{Transport: &frameCutter{next: live}}))
		for change, err := range realtime.Changes(t.Context(), client, ablo.FromBeginning()) {
			if err != nil || change.RowID != "t0" {
				t.Errorf("got %v, %v", change, err)
			}
			break
		}
	})
}
