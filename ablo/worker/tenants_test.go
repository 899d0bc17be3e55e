package worker_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/mirror"
	"github.com/surewrite/surewrite/ablo/worker"
)

type teamTask struct {
	ID     string `json:"id"`
	Team   string `json:"team"`
	Status string `json:"status"`
}

func asTeams(teams ...string) ablo.Option {
	scope := ablo.Participant{Operations: []string{"tasks.create", "tasks.update"}}
	for _, team := range teams {
		scope.Groups = append(scope.Groups, "team:"+team)
	}
	return ablo.WithParticipant(scope)
}

// teamsWithATask returns a connected database in which each team has one task, under the team's own name.
func teamsWithATask(count int) (sim *ablotest.Server, teams []string) {
	sim = ablotest.New(ablotest.WithConnectedDatabase(200*time.Millisecond),
		ablotest.WithSchema(ablotest.Model{Key: "tasks", Subject: &ablotest.Subject{Field: "team", Group: "team"}}))
	for i := range count {
		team := fmt.Sprintf("%036d", i) // as long as a UUID
		teams = append(teams, team)
		sim.Seed("tasks", teamTask{ID: team, Team: team, Status: "todo"})
	}
	return sim, teams
}

func tasksOfTeam(t *testing.T, client *ablo.Client, team string) *ablo.Model[teamTask] {
	tenant, err := client.With(asTeams(team))
	if err != nil {
		t.Error(err)
	}
	return ablo.NewModel[teamTask](tenant, "tasks")
}

func TestOnePoolAndMirrorServeManyGroups(t *testing.T) {
	for _, groups := range []int{100, 1000} {
		for _, feed := range []string{"log", "stream"} {
			t.Run(fmt.Sprint(groups, feed), func(t *testing.T) {
				inBubble(t, func(t *testing.T) { serveGroups(t, groups, feed == "stream") })
			})
		}
	}
}

func serveGroups(t *testing.T, groups int, streamed bool) {
	sim, teams := teamsWithATask(groups)
	sim.Seed("tasks", teamTask{ID: "foreign", Team: "other", Status: "todo"})
	client := stream.New(sim).Client(asTeams(teams...))
	tasks := ablo.NewModel[teamTask](client, "tasks")
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	config, opts := worker.Config{Query: ablo.Query{Where: []ablo.Clause{ablo.Eq("status", "todo")}}, Concurrency: 16}, []mirror.Option{mirror.Where(ablo.Eq("status", "done"))}
	if streamed {
		config.Source = streamOf(client)
		opts = append(opts, mirror.From(config.Source))
	}
	done, err := mirror.Start(ctx, tasks, opts...)
	if err != nil {
		t.Fatal(err)
	}
	running.Go(func() {
		err := worker.Run(ctx, tasks, config, func(ctx context.Context, c *ablo.Claim[teamTask]) error {
			team := c.Row().Data.Team
			own := tasksOfTeam(t, client, team)
			if _, err := own.Get(ctx, teams[0]); team != teams[0] && !errors.Is(err, ablo.ErrNotFound) {
				t.Errorf("a read of another team's row gave %v", err)
			}
			if _, err := own.Create(ctx, teamTask{Team: team, Status: "note"}); err != nil {
				t.Error(err)
			}
			_, err := c.Update(ctx, ablo.Fields{"status": "done"})
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	await := func(rows int) time.Duration {
		began := time.Now()
		for done.Len() != rows {
			if time.Since(began) > 5*time.Minute {
				t.Fatalf("%d rows are done, want %d: %+v", done.Len(), rows, done.Status())
			}
			time.Sleep(50 * time.Millisecond)
		}
		return time.Since(began)
	}
	drained := await(groups)
	time.Sleep(time.Minute)
	before := sim.RequestCount()
	time.Sleep(time.Minute)
	idle := sim.RequestCount() - before
	sim.Seed("tasks", teamTask{ID: "foreign2", Team: "other", Status: "todo"}, teamTask{ID: "late", Team: teams[groups-1], Status: "todo"})
	late := await(groups + 1)
	t.Logf("drained in %v; %d requests in an idle minute; a new task done and mirrored in %v", drained, idle, late)
	if idle > 300 || streamed && idle > 20 || late > 5*time.Second || field(sim, "foreign", "status") != "todo" || field(sim, "foreign2", "status") != "todo" {
		t.Error("the pool was busy while idle, was slow, or took a foreign row")
	}
}

func TestTenThousandTenantsMintOnceEach(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim, teams := teamsWithATask(10_000)
		client, mints := sim.Client(), 0
		for range 2 {
			for _, team := range teams {
				before := sim.RequestCount()
				if _, err := tasksOfTeam(t, client, team).Get(t.Context(), team); err != nil {
					t.Fatal(err)
				}
				mints += sim.RequestCount() - before - 1
			}
			runtime.GC() // a key that is not kept is lost here
		}
		before := sim.RequestCount()
		time.Sleep(3 * time.Hour)
		if idle := sim.RequestCount() - before; mints > len(teams)+1 || idle != 0 {
			t.Errorf("%d requests beside the reads and %d while idle, want a mint for each tenant and one look at the key", mints, idle)
		}
	})
}
