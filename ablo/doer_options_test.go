package ablo_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
)

func TestDoerCarriesItsOptionsOverPlainHTTP(t *testing.T) {
	const server = "http://private.test"
	var sent http.Header
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(func(req *http.Request) (*http.Response, error) {
		sent = req.Header
		return httpmock.NewStringResponse(http.StatusCreated, "{}"), nil
	})
	opts := []ablo.Option{ablo.WithAPIKey("sk_test"), ablo.WithBaseURL(server), ablo.WithHTTPClient(&http.Client{Transport: mock})}
	if _, err := ablo.NewClient(opts...); !errors.Is(err, ablo.ErrInvalid) {
		t.Errorf("without WithPlainHTTP: got %v, want ErrInvalid", err)
	}
	client, err := ablo.NewClient(append(opts, ablo.WithPlainHTTP())...)
	if err != nil {
		t.Fatal(err)
	}
	post := func(opts ...ablo.WriteOption) error {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server+"/api/v1/commits", nil)
		resp, err := client.Doer(opts...).Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}

	var response ablo.Response
	err = post(ablo.RequestID("r1"), ablo.IdempotencyKey("k1"), ablo.Capture(&response))
	if err != nil || sent.Get("X-Request-Id") != "r1" || sent.Get("Idempotency-Key") != "k1" || response.Status != http.StatusCreated {
		t.Errorf("got error %v and status %d, with the headers %v", err, response.Status, sent)
	}
	if err := post(ablo.ReadAt(1)); !errors.Is(err, ablo.ErrInvalid) || mock.GetTotalCallCount() != 1 {
		t.Errorf("with a bad option: got %v after %d requests, want ErrInvalid after 1", err, mock.GetTotalCallCount())
	}
}
