package campaign

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

// process stands for one running program. Once it is dead, nothing that it sends leaves it.
type process struct {
	*episode
	participant string
	dead        atomic.Bool
	spared      atomic.Bool  // its requests meet no faults
	partitions  atomic.Int32 // above zero, it is cut off for a while
	// failingReleases, above zero, loses every release.
	failingReleases atomic.Int32
	client          *ablo.Client
	rows            *ablo.Model[record]
	crowded         *ablo.Model[crowdRow]
	tickets         *ablo.Model[ticket]
	mail            *postwind.Client
}

// newProcess starts a program on the shared secret key or, given a participant, on keys that expire.
func (e *episode) newProcess(participant string) *process {
	p := &process{episode: e, participant: participant}
	httpClient := *e.client
	httpClient.Transport = p
	opts := []ablo.Option{ablo.WithBaseURL(e.baseURL), ablo.WithHTTPClient(&httpClient), ablo.WithRetry(e.retry)}
	if participant == "" {
		opts = append(opts, ablo.WithAPIKey(ablotest.APIKey))
	} else {
		opts = append(opts, ablo.WithCredentialSource(p.keysOf(participant)), ablo.WithExclusiveKey())
	}
	p.client = must(ablo.NewClient(opts...))
	p.rows = ablo.NewModel[record](p.client, rowModel)
	p.crowded = ablo.NewModel[crowdRow](p.client, crowdModel)
	p.tickets = ablo.NewModel[ticket](p.client, ticketModel)
	p.mail = must(postwind.NewClient(postwind.WithBaseURL(e.baseURL), postwind.WithHTTPClient(&httpClient),
		postwind.WithRetry(e.retry), postwind.WithAPIKey(postwindtest.APIKey)))
	return p
}

// keysOf mints keys, and hides the expiry of half, which the client then learns from a 401.
func (p *process) keysOf(participant string) func(context.Context) (string, time.Time, error) {
	return func(ctx context.Context) (string, time.Time, error) {
		// Others can use up the limit of the key that mints, and no client renews a claim without a key.
		defer time.AfterFunc(p.ticks(1), func() { p.noteUpset(upset{process: p}) }).Stop()
		minted, err := p.ablo.Client().Credentials.Mint(ctx, ablo.NewCapability{ParticipantID: participant, WideScope: true})
		if p.dice.percent(50) {
			minted.ExpiresAt = time.Time{}
		}
		return minted.Token.Reveal(), minted.ExpiresAt, err
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
