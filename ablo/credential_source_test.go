package ablo_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestSourceMintsAgainAfterALostReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithModel("tasks"), ablotest.WithConnectedDatabase(time.Millisecond))
		sim.Inject(ablotest.Fault{Route: "POST /api/v1/capabilities", Times: 2, LoseReply: true})
		admin := sim.Client()
		client := sim.Client(ablo.WithCredentialSource(func(ctx context.Context) (string, time.Time, error) {
			minted, err := admin.Credentials.Mint(ctx, ablo.NewCapability{ParticipantID: "worker-1", Operations: []string{"tasks.create"}})
			return minted.Token.Reveal(), minted.ExpiresAt, err
		}))
		_, err := ablo.NewModel[ablo.Fields](client, "tasks").Create(t.Context(), ablo.Fields{"title": "a"})
		if rows := sim.Rows("tasks"); err != nil || len(rows) != 1 {
			t.Errorf("got %v and the rows %v", err, rows)
		}
	})
}

func TestSourceOutcomeStaysOutOfTheText(t *testing.T) {
	client := ablotest.New().Client(ablo.WithCredentialSource(func(context.Context) (string, time.Time, error) {
		return "", time.Time{}, fmt.Errorf("vault: %w", &ablo.UnknownOutcomeError{Err: io.ErrUnexpectedEOF})
	}))
	_, err := ablo.NewModel[ablo.Fields](client, "tasks").Create(t.Context(), ablo.Fields{"title": "a"})
	if text := fmt.Sprint(err); strings.Contains(text, "unknown") || !strings.HasSuffix(text, "vault: unexpected EOF") {
		t.Errorf("the text is %q", text)
	}
}
