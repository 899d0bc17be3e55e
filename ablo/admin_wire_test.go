package ablo_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
)

// adminCall makes the call that takes input.
func (w *wire) adminCall(input any) (err error) {
	switch ctx := w.Context(); in := input.(type) {
	case ablo.NewCapability:
		_, err = w.client.Credentials.Mint(ctx, in)
	case ablo.NewEphemeralKey:
		_, err = w.client.Credentials.MintEphemeral(ctx, in)
	case ablo.Rotation:
		_, err = w.client.Credentials.Rotate(ctx, "a/b", in)
	case time.Duration:
		_, err = w.client.Branches.MintCredential(ctx, "b", in)
	case ablo.NewBranch:
		_, err = w.client.Branches.Create(ctx, in)
	}
	return err
}

func TestMintsAreSentOnce(t *testing.T) {
	for want, input := range map[string]any{
		`capabilities {"onBehalfOf":{"user":{"id":"u"}},"operations":["t.read"],"participantKind":"agent","ttlSeconds":900}`: ablo.NewCapability{Operations: []string{"t.read"}, OnBehalfOf: "u"},
		`ephemeral_keys {"controlPlaneOnly":true,"ttlSeconds":1,"user":{"id":"u"}}`:                                          ablo.NewEphemeralKey{UserID: "u", ControlPlaneOnly: true, Operations: []string{}, TTL: 1900 * time.Millisecond},
		`capabilities/a%2Fb/rotate {}`:                 ablo.Rotation{},
		`capabilities/a%2Fb/rotate {"graceSeconds":1}`: ablo.Rotation{NoGrace: true},
		`branches/b/credentials {"ttl_hours":2}`:       2 * time.Hour,
	} {
		for _, loss := range []httpmock.Responder{httpmock.NewErrorResponder(io.EOF), wireReply(502, ""), wireReply(201, "{}")} {
			onWire(t, fmt.Sprintf("%T", input), wireScript{loss}, func(w *wire) {
				if err := w.adminCall(input); !errors.Is(err, ablo.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "cannot be fetched: mint") {
					w.Errorf("got %v", err)
				}
				if sent := w.requests(); len(sent) != 1 || sent[0].String() != "POST /api/v1/"+want || sent[0].key() != "" {
					w.Errorf("sent %v, want %s", sent, want)
				}
			})
		}
	}
}

func TestAdminInputsAreCheckedBeforeSending(t *testing.T) {
	for want, input := range map[string]any{
		"needs Operations":  ablo.NewCapability{Operations: []string{}},
		"at least a second": ablo.NewCapability{WideScope: true, TTL: 900},
		"a dot":             ablo.NewCapability{Operations: []string{"read"}},
		"only an agent":     ablo.NewCapability{WideScope: true, System: true, OnBehalfOf: "u"},
		"UserID":            ablo.NewEphemeralKey{ControlPlaneOnly: true},
		"exactly one":       ablo.NewEphemeralKey{UserID: "u"},
		`not "write"`:       ablo.NewEphemeralKey{UserID: "u", EveryModel: []string{"write"}},
		"not both":          ablo.Rotation{Grace: time.Hour, NoGrace: true},
		"grace period":      ablo.Rotation{Grace: -time.Hour},
		"not 1h30m":         90 * time.Minute,
		"not 169h":          169 * time.Hour,
		"lower-case":        ablo.NewBranch{Slug: "feature/X"},
		"slug":              ablo.NewBranch{Slug: strings.Repeat("x", 41)},
	} {
		onWire(t, want, nil, func(w *wire) {
			if err := w.adminCall(input); !strings.Contains(fmt.Sprint(err), want) {
				w.Errorf("got %v", err)
			}
		})
	}
}
