package postwind_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func TestATwinIsReported(t *testing.T) {
	creators := map[string]func(context.Context, *postwindtest.Server, string) (id string, all []string, err error){
		"list": func(ctx context.Context, sim *postwindtest.Server, name string) (_ string, all []string, _ error) {
			list, err := sim.Client().Lists.Create(ctx, "p", postwind.NewList{Name: name})
			for _, l := range sim.Lists("p") {
				all = append(all, l.ID)
			}
			return list.ID, all, err
		},
		"API key": func(ctx context.Context, sim *postwindtest.Server, name string) (_ string, all []string, _ error) {
			key, err := sim.Client().APIKeys.Create(ctx, "p", postwind.NewAPIKey{Name: name})
			for _, k := range sim.APIKeys("p") {
				all = append(all, k.ID)
			}
			return key.ID, all, err
		},
	}
	loseTwo := postwindtest.Fault{Route: "POST", LoseReply: true, Times: 2}
	for name, c := range map[string]struct {
		faults          faults
		twin, lookFails bool
	}{
		"lost 500":              {faults: faults{lostLaunchReply, failsAfterwards}, twin: true},
		"lost 500 and lost 201": {faults: faults{loseTwo, failsAfterwards}, twin: true},
		"lost request":          {faults: faults{{Route: "POST", LoseRequest: true, Times: 1}}},
		"two lost replies":      {faults: faults{loseTwo}},
		"look refused":          {faults: faults{lostLaunchReply, failsAfterwards, {Route: "GET", Status: 404, Code: "not_found"}}, lookFails: true},
		"another page":          {faults: faults{lostLaunchReply, failsAfterwards, {Route: "GET", Status: 200, Body: `{"data":[],"has_more":true}`}}, lookFails: true},
	} {
		for kind, create := range creators {
			t.Run(name+"/"+kind, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					sim := postwindtest.New()
					_, _, _ = create(t.Context(), sim, "Other")
					sim.Inject(c.faults...)
					id, all, err := create(t.Context(), sim, "News")
					report, reported := errors.AsType[*postwind.DuplicateError](err)
					if id != all[len(all)-1] || reported != (c.twin || c.lookFails) || postwind.OutcomeOf(err) != postwind.Applied || errors.Is(err, postwind.ErrNotFound) {
						t.Fatalf("got %q and %v, with %q on the server", id, err, all)
					}
					if reported && (report.ID != id || (report.Err != nil) != c.lookFails || c.twin && !slices.Equal(report.Twins, all[1:2])) {
						t.Errorf("got %+v, with %q on the server", *report, all)
					}
				})
			})
		}
	}
}
