package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/google/uuid"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stripe/stripe-go/v85"

	"github.com/surewrite/surewrite/internal/bench/oapi"
	"github.com/surewrite/surewrite/postwind"
)

const (
	modelPath = "/v1/models/" + modelName
	listsPath = "/v1/projects/" + projectID + "/lists"
)

// A requestPath is the part of a client that knows no API: it sends in, if
// there is one, under a fresh idempotency key, and decodes the reply into out.
type requestPath func(ctx context.Context, method, path string, in any, out stripe.LastResponseSetter) error

// plain lets stripe-go decode into an ordinary struct.
type plain struct{}

func (plain) SetLastResponse(*stripe.APIResponse) {}

// overPath decodes each whole reply, rows included, in one pass.
func overPath[T any](send requestPath) client[T] {
	return client[T]{
		get: func(ctx context.Context) (T, error) {
			var reply struct {
				plain
				oapi.Read
				Data T `json:"data"`
			}
			err := send(ctx, http.MethodGet, modelPath+"/"+url.PathEscape(wantedID), nil, &reply)
			return reply.Data, err
		},
		list: func(ctx context.Context, limit int) (func() []T, error) {
			var reply struct {
				plain
				oapi.Page
				Data []T `json:"data"`
			}
			err := send(ctx, http.MethodGet, modelPath+"?limit="+strconv.Itoa(limit), nil, &reply)
			return func() []T { return reply.Data }, err
		},
		update: func(ctx context.Context) (int64, error) {
			var reply struct {
				plain
				oapi.Receipt
			}
			err := send(ctx, http.MethodPatch, modelPath+"/"+url.PathEscape(wantedID), oapi.Write{Data: change}, &reply)
			return reply.LastSyncId, err
		},
		create: func(ctx context.Context) (postwind.List, error) {
			var reply struct {
				plain
				postwind.List
			}
			err := send(ctx, http.MethodPost, listsPath, oapi.NewList{Name: listName}, &reply)
			return reply.List, err
		},
	}
}

func requestBody(in any) ([]byte, error) {
	if in == nil {
		return nil, nil
	}
	return json.Marshal(in)
}

// stripePath enters below Call, which refuses PATCH and reflects over its parameters.
// stripe-go allows no prefix before /v1; the canned servers answer any path.
func stripePath(e endpoint) requestPath {
	backend := stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{
		URL: new(e.origin), HTTPClient: e.http, EnableTelemetry: new(false),
		LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	}).(*stripe.BackendImplementation)
	return func(ctx context.Context, method, path string, in any, out stripe.LastResponseSetter) error {
		body, err := requestBody(in)
		if err != nil {
			return err
		}
		req, err := backend.NewRequest(method, path, apiKey, "application/json", &stripe.Params{Context: ctx})
		if err != nil {
			return err
		}
		return backend.Do(req, bytes.NewBuffer(body), out)
	}
}

// openaiPath decodes into ordinary structs, which skips the bookkeeping of openai-go's own types.
func openaiPath(e endpoint) requestPath {
	opts := []option.RequestOption{option.WithAPIKey(apiKey), option.WithBaseURL(e.base())}
	if e.http != nil {
		opts = append(opts, option.WithHTTPClient(e.http))
	}
	c := openai.NewClient(opts...)
	return func(ctx context.Context, method, path string, in any, out stripe.LastResponseSetter) error {
		if in == nil {
			return c.Execute(ctx, method, path[1:], nil, out)
		}
		return c.Execute(ctx, method, path[1:], in, out, option.WithHeader("Idempotency-Key", uuid.NewString()))
	}
}

// plainPath is net/http with no retries, timeout or checks on input.
func plainPath(e endpoint, read func(body io.Reader, out any) error) requestPath {
	base, c := e.base(), e.orDefault()
	return func(ctx context.Context, method, path string, in any, out stripe.LastResponseSetter) error {
		body, err := requestBody(in)
		if err != nil {
			return err
		}
		req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		authorize(req)
		if in != nil {
			req.Header.Set("Content-Type", "application/json")
			req.Header.Set("Idempotency-Key", uuid.NewString())
		}
		resp, err := c.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("HTTP %d", resp.StatusCode)
		}
		return read(resp.Body, out)
	}
}

func decodeBody(body io.Reader, out any) error { return json.NewDecoder(body).Decode(out) }

func drainBody(body io.Reader, _ any) error {
	_, err := io.Copy(io.Discard, body)
	return err
}
