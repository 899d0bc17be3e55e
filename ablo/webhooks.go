package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/paging"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// WebhookEndpoint is a URL that changes are sent to: ID, URL, Models,
// Description, Environment, CreatedAt and SecretLast4, and how deliveries go:
// Status, DisabledReason, Cursor, RetryCount, LastSuccessAt and LastError.
// Secret is set only by [Webhooks.Create] and [Webhooks.RollSecret].
type WebhookEndpoint = api.WebhookEndpoint

// NewWebhookEndpoint describes an endpoint to create. Only URL is required.
type NewWebhookEndpoint struct {
	Description string `json:"description,omitempty"`
	// Models names the models whose changes are sent. The default is all of them.
	Models []string `json:"enabledEvents,omitempty"`
	// URL starts with https://.
	URL string `json:"url"`
}

// The statuses of a webhook endpoint.
const (
	WebhookEnabled  = api.WebhookStatusEnabled
	WebhookDisabled = api.WebhookStatusDisabled
)

const (
	lostEndpointAdvice = "the endpoint may exist, but its secret cannot be fetched: look for its URL in Webhooks.All, " +
		"then call Webhooks.RollSecret if it is there and Webhooks.Create if it is not"
	lostRollAdvice = "the old secret may have stopped working, and the new one cannot be fetched: call Webhooks.RollSecret again"
)

// Webhooks manages the webhook endpoints of the key's branch. It needs an sk_ key.
//
// These routes take no idempotency key. A creation or roll that may have run
// is never resent: it ends in [ErrOutcomeUnknown], whose text says how to go on.
type Webhooks struct{ client *Client }

// Create has changes sent to a URL. Store the endpoint's Secret, which is shown only this once.
func (s Webhooks) Create(ctx context.Context, endpoint NewWebhookEndpoint, opts ...CallOption) (WebhookEndpoint, error) {
	o := collect(opts)
	endpoint.URL = strings.TrimSpace(endpoint.URL)
	if len(endpoint.Models) == 0 {
		endpoint.Models = nil // an empty list might subscribe to nothing
	}
	o.Refuse(checkNewEndpoint(endpoint))
	req := built(api.NewCreateWebhookEndpointRequest(s.client.pipe.Server(), api.WebhookEndpointRequest(endpoint)))
	return issue(ctx, s.client, req, &o, lostEndpointAdvice, endpointSecret)
}

func endpointSecret(e *WebhookEndpoint) Secret { return e.Secret }

func checkNewEndpoint(e NewWebhookEndpoint) error {
	// The URL is not quoted, since it may hold a token.
	if u, err := url.Parse(e.URL); err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("a webhook endpoint needs a valid URL that starts with https:// and a host")
	}
	if err := checkText("webhook endpoint's URL or description", e.URL, e.Description); err != nil {
		return err
	}
	for _, model := range e.Models {
		if strings.Contains(model, ".") {
			return fmt.Errorf("a webhook endpoint subscribes to models, and %.50q looks like an event type: give the part before the dot", model)
		}
		if err := pipeline.CheckSegment("model name", model); err != nil {
			return err
		}
	}
	return nil
}

// All ranges over the endpoints. An error ends the loop.
func (s Webhooks) All(ctx context.Context, opts ...CallOption) iter.Seq2[WebhookEndpoint, error] {
	o := collect(opts)
	// Guess: one reply has them all.
	pages := paging.Pages(ctx, "", func(ctx context.Context, _ string) ([]WebhookEndpoint, paging.Link, error) {
		req := built(api.NewListWebhookEndpointsRequest(s.client.pipe.Server()))
		list, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(l *api.WebhookEndpointList) bool { return l.Data != nil })
		return list.Data, paging.Link{}, err
	})
	return paging.Items(pages, func(page []WebhookEndpoint) []WebhookEndpoint { return page })
}

// RollSecret replaces an endpoint's Secret. The old one may stop at once; Ablo
// sends again whatever the receiver refuses until it has the new one.
func (s Webhooks) RollSecret(ctx context.Context, id string, opts ...CallOption) (WebhookEndpoint, error) {
	o := collect(opts)
	req := built(api.NewRollWebhookSecretRequest(s.client.pipe.Server(), id)).Checking("endpoint id", id)
	return issue(ctx, s.client, req, &o, lostRollAdvice, endpointSecret)
}

// Enable resumes deliveries to an endpoint that failed too often, from its first unacknowledged event.
func (s Webhooks) Enable(ctx context.Context, id string, opts ...CallOption) (WebhookEndpoint, error) {
	o := collect(opts)
	req := built(api.NewEnableWebhookEndpointRequest(s.client.pipe.Server(), id)).Checking("endpoint id", id)
	endpoint, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(e *WebhookEndpoint) bool { return e.ID != "" })
	return endpoint, err
}

// Delete removes an endpoint. One that does not exist gives [ErrNotFound].
func (s Webhooks) Delete(ctx context.Context, id string, opts ...CallOption) error {
	o := collect(opts)
	req := built(api.NewDeleteWebhookEndpointRequest(s.client.pipe.Server(), id)).Checking("endpoint id", id)
	_, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(*json.RawMessage) bool { return true })
	return err
}
