package ablotest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// A write whose reply is lost is sent twice and applied once.
func Example() {
	sim := ablotest.New()
	sim.Seed("tasks", ablo.Fields{"id": "t1", "status": "todo"})
	sim.Inject(ablotest.Fault{Route: "PATCH /api/v1/models/", LoseReply: true, Times: 1})

	tasks := ablo.NewModel[ablo.Fields](sim.Client(), "tasks")
	_, err := tasks.Update(context.Background(), "t1", ablo.Fields{"status": "done"}, ablo.IdempotencyKey("finish:t1"))

	row, _ := sim.Row("tasks", "t1")
	fmt.Println(err, row["status"], sim.RequestCount(), sim.Applied("finish:t1"))
	// Output: <nil> done 2 1
}

func TestClientIgnoresTheEnvironment(t *testing.T) {
	t.Setenv("ABLO_API_KEY", "sk_from_the_environment")
	t.Setenv("ABLO_API_URL", "not a URL")
	w := start(t, ablotest.WithKeys())
	row, err := ablo.NewModel[ablo.Fields](w.Client(), "tasks").Get(t.Context(), "t1")
	equal(t, err, nil)
	equal(t, row.Data["status"], "todo")
}

func TestClientPanicsOnABadOption(t *testing.T) {
	defer func() { equal(t, recover() != nil, true) }()
	ablotest.New().Client(ablo.WithAPIKey(""))
}
