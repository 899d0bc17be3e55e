package postwind_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/postwind"
)

func TestDoerCarriesItsOptionsOverPlainHTTP(t *testing.T) {
	const server = "http://private.test"
	var sent http.Header
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(func(req *http.Request) (*http.Response, error) {
		sent = req.Header
		return httpmock.NewStringResponse(http.StatusCreated, "{}"), nil
	})
	opts := []postwind.Option{postwind.WithAPIKey("sk_test"), postwind.WithBaseURL(server), postwind.WithHTTPClient(&http.Client{Transport: mock})}
	if _, err := postwind.NewClient(opts...); !errors.Is(err, postwind.ErrInvalid) {
		t.Errorf("without WithPlainHTTP: got %v, want ErrInvalid", err)
	}
	client, err := postwind.NewClient(append(opts, postwind.WithPlainHTTP())...)
	if err != nil {
		t.Fatal(err)
	}
	post := func(opts ...postwind.WriteOption) error {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server+"/api/v1/projects/p/lists", nil)
		resp, err := client.Doer(opts...).Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}

	var response postwind.Response
	err = post(postwind.RequestID("r1"), postwind.IdempotencyKey("k1"), postwind.Capture(&response))
	if err != nil || sent.Get("X-Request-Id") != "r1" || sent.Get("Idempotency-Key") != "k1" || response.Status != http.StatusCreated {
		t.Errorf("got error %v and status %d, with the headers %v", err, response.Status, sent)
	}
	if err := post(postwind.RequestID("a b")); !errors.Is(err, postwind.ErrInvalid) || mock.GetTotalCallCount() != 1 {
		t.Errorf("with a bad option: got %v after %d requests, want ErrInvalid after 1", err, mock.GetTotalCallCount())
	}
}
