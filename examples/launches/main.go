// Launches starts a Postwind campaign for each Ablo row that is due, exactly
// once, while workers are killed just before and just after they launch.
// The warnings that it prints come from the killed workers.
//
// It runs on the simulators and needs no account. launcher.go is the part to copy.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/mirror"
	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

const dueCount, killCount = 8, 4

// demoSettleTime is short because the simulator shows a launch at once. Postwind's client defaults to 30 seconds.
const demoSettleTime = 200 * time.Millisecond

func main() {
	mail := postwindtest.New()
	if err := run(context.Background(), ablotest.New(ablotest.WithConnectedDatabase(5*time.Millisecond)), mail); err != nil {
		log.Fatal(err)
	}
	for n := range dueCount {
		if launches := mail.Launches(project, campaign(n)); launches != 1 {
			log.Fatalf("%s was launched %d times", campaign(n), launches)
		}
	}
	fmt.Printf("ok: %d campaigns, each launched once, with %d workers killed\n", dueCount, killCount)
}

func campaign(n int) string { return fmt.Sprint("campaign-", n) }

// run returns when only the row that is due tomorrow is left.
func run(ctx context.Context, store *ablotest.Server, mail *postwindtest.Server) error {
	now, tomorrow := time.Now(), time.Now().Add(24*time.Hour)
	store.Seed("sends", Send{ID: "tomorrow", DueAt: &tomorrow})
	for n := range dueCount {
		store.Seed("sends", Send{ID: campaign(n), DueAt: &now})
	}
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	workers, ctx := errgroup.WithContext(ctx)
	for n := range killCount {
		life, kill := context.WithCancel(ctx)
		sends, client := doomedClients(life, kill, store, mail, n%2 == 0)
		workers.Go(func() error { return launchDue(life, sends, client, demoSettleTime) })
		<-life.Done()
	}
	sends := ablo.NewModel[Send](store.Client(), "sends")
	workers.Go(func() error { return launchDue(ctx, sends, mail.Client(), demoSettleTime) })

	err := awaitLaunches(ctx, sends)
	stop()
	return errors.Join(err, workers.Wait())
}

func awaitLaunches(ctx context.Context, sends *ablo.Model[Send]) error {
	waiting, err := mirror.Start(ctx, sends, mirror.Where(ablo.Eq("launched", false)))
	if err != nil {
		return err
	}
	for _, err := range waiting.Changes(ctx) {
		if err != nil || waiting.Len() == 1 {
			return err
		}
	}
	return nil
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// doomedClients play a process that is killed at its first launch, which arrives or not.
// Nothing that it sends afterwards reaches a server, so it cannot release its claim.
func doomedClients(life context.Context, kill func(), store *ablotest.Server, mail *postwindtest.Server, arrives bool) (*ablo.Model[Send], *postwind.Client) {
	errKilled := errors.New("the worker was killed")
	toStore := transport(func(r *http.Request) (*http.Response, error) {
		if life.Err() != nil {
			return nil, errKilled
		}
		return store.RoundTrip(r)
	})
	toMail := transport(func(r *http.Request) (*http.Response, error) {
		if life.Err() == nil && r.Method == http.MethodPost {
			kill()
			if arrives {
				return mail.RoundTrip(r)
			}
		}
		if life.Err() != nil {
			return nil, errKilled
		}
		return mail.RoundTrip(r)
	})
	rows := store.Client(ablo.WithHTTPClient(&http.Client{Transport: toStore}))
	return ablo.NewModel[Send](rows, "sends"), mail.Client(postwind.WithHTTPClient(&http.Client{Transport: toMail}))
}
