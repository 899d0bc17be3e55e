package ablotest

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

type endpointRequest struct {
	URL         string   `json:"url"`
	Models      []string `json:"enabledEvents"`
	Description *string  `json:"description"`
}

type endpoint struct {
	endpointRequest
	id        string
	branch    *branch // nil on the root
	data      *Server
	key       []byte
	createdAt time.Time

	cursor           int64 // the position of the last change that is not owed
	failures         int   // in a row
	lastError        string
	lastSuccess      time.Time
	retryAt          time.Time
	sending, deleted bool
}

func (e *endpoint) disabled() bool { return e.failures > len(webhookWaits) }

func (e *endpoint) secret() string { return "whsec_" + base64.StdEncoding.EncodeToString(e.key) }

// Guess: a model is named by its key or its typename, in any case.
func (e *endpoint) wants(t *table) bool {
	return slices.ContainsFunc(e.Models, func(name string) bool { return name == "*" || e.data.tables[strings.ToLower(name)] == t })
}

// Guess: the error codes and success statuses of these routes are not published.
func forWebhookAdmins(handle handler) handler {
	return func(s *Server, c *call) (any, *refusal) {
		if c.caller.keyPrefix != "sk" {
			return nil, refuse(http.StatusForbidden, "forbidden", "Only a secret key manages webhook endpoints.")
		}
		return handle(s, c)
	}
}

func onEndpoint(handle func(*Server, *endpoint) object) handler {
	return forWebhookAdmins(func(s *Server, c *call) (any, *refusal) {
		for _, e := range s.endpoints {
			if e.id == c.PathValue("id") && e.data == s {
				return handle(s, e), nil
			}
		}
		return nil, refuse(http.StatusNotFound, "entity_not_found", "There is no webhook endpoint %q.", c.PathValue("id"))
	})
}

// Guess: a new endpoint is owed only the changes that follow it.
func (s *Server) createEndpoint(c *call) (any, *refusal) {
	e := &endpoint{branch: c.caller.branch, data: s, createdAt: time.Now(), cursor: s.log.published}
	if refused := c.decode(&e.endpointRequest); refused != nil {
		return nil, refused
	}
	if target, err := url.Parse(e.URL); err != nil || target.Scheme != "https" || target.Host == "" {
		return nil, invalid("invalid_body", "url", "url is not an HTTPS URL.")
	}
	if e.Models == nil {
		e.Models = []string{"*"}
	}
	e.id = s.newID("we_")
	s.endpoints = append(s.endpoints, e)
	c.status = http.StatusCreated
	return s.rollEndpointSecret(e), nil
}

func (s *Server) listEndpoints(*call) (any, *refusal) {
	views := []object{}
	for _, e := range s.endpoints {
		if e.data == s {
			views = append(views, s.viewEndpoint(e))
		}
	}
	return object{"data": views}, nil
}

func (s *Server) deleteEndpoint(e *endpoint) object {
	s.endpoints = slices.DeleteFunc(s.endpoints, func(other *endpoint) bool { return other == e })
	e.deleted = true
	return object{"id": e.id, "deleted": true}
}

// Guess: the old secret ends at once.
func (s *Server) rollEndpointSecret(e *endpoint) object {
	e.key = make([]byte, 32)
	_, _ = s.random.Read(e.key) // never fails
	view := s.viewEndpoint(e)
	view["secret"] = e.secret()
	return view
}

func (s *Server) enableEndpoint(e *endpoint) object {
	e.failures, e.retryAt = 0, time.Time{}
	return s.viewEndpoint(e)
}

func (s *Server) viewEndpoint(e *endpoint) object {
	secret := e.secret()
	view := object{
		"object": "webhook_endpoint", "id": e.id, "url": e.URL, "environment": "production", "status": "enabled",
		"enabled_events": e.Models, "retry_count": e.failures, "created_at": s.clock.iso(e.createdAt),
		"description": e.Description, "secret_last4": secret[len(secret)-4:], "cursor": strconv.FormatInt(e.cursor, 10),
		"disabled_reason": nil, "last_success_at": nil, "last_error": nil,
	}
	if e.branch != nil {
		view["environment"] = e.branch.Slug
	}
	if e.disabled() {
		view["status"], view["disabled_reason"] = "disabled", "Every attempt at a delivery failed."
	}
	if !e.lastSuccess.IsZero() {
		view["last_success_at"] = s.clock.iso(e.lastSuccess)
	}
	if e.lastError != "" {
		view["last_error"] = e.lastError
	}
	return view
}
