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

// panickingSockets hands out upgraded connections that panic when they are read.
type panickingSockets struct{ server http.RoundTripper }

type panickingConn struct{ io.ReadWriteCloser }

func (panickingConn) Read([]byte) (int, error) { panic("transport") }

func (p panickingSockets) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := p.server.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = panickingConn{resp.Body.(io.ReadWriteCloser)}
	}
	return resp, err
}

func TestPanicInTheConnectionReachesTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := stream.New(ablotest.New())
		client := sim.Client(ablo.WithHTTPClient(&http.Client{Transport: panickingSockets{sim}}))
		defer func() {
			if got := recover(); got != "transport" {
				t.Errorf("recovered %v", got)
			}
		}()
		for _, err := range realtime.Watch(t.Context(), ablo.NewModel[ablo.Fields](client, "tasks"), ablo.FromBeginning()) {
			t.Errorf("yielded %v", err)
		}
	})
}
