package ablotest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// BenchmarkCalls times requests whose answers have one size, as the server's state grows tenfold.
func BenchmarkCalls(b *testing.B) {
	for _, size := range []int{2_000, 20_000} {
		measure := func(name string, call func() reply) {
			b.Run(fmt.Sprint(name, "/rows=", size), func(b *testing.B) {
				call() // builds the indexes
				for b.Loop() {
					call().has(200)
				}
			})
		}
		w := start(b)
		for i := range size {
			w.Seed("tasks", object{"id": fmt.Sprint("row", i), "status": "todo", "count": i})
		}
		for _, list := range [][2]string{
			{"Equal", where(`["count",7]`)},
			{"EqualOrdered", "order_by=status&" + where(`["count",7]`)},
			{"TwoEquals", where(`["status","todo"],["count",7]`)},
			{"Shorthand", "count=7"},
			{"In", where(`["count","IN",[7,8]]`)},
			{"Range", where(`["count","<",5]`)},
			{"Like", where(`["status","LIKE","%x"]`)},
		} {
			measure("List"+list[0], func() reply { return w.get(tasks + "?" + list[1]) })
		}
		measure("Update", func() reply { return w.patch("", setDone) })

		lagging := start(b, ablotest.WithConfirmationLag(time.Hour))
		for range size {
			lagging.patch("", setDone)
		}
		measure("QueuedGet", func() reply { return lagging.get(task) })
		measure("QueuedLog", func() reply { return lagging.get("/logs") })
		measure("QueuedUpdate", func() reply { return lagging.patch("", setDone) })
	}
}
