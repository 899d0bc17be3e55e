package page

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func BenchmarkPageWith100000Rows(b *testing.B) {
	sim := ablotest.New()
	handler := New(sim, postwindtest.New())
	for i := range 100_000 {
		sim.Seed("tasks", map[string]any{"id": fmt.Sprintf("t%06d", i), "title": fmt.Sprint("Task ", i), "status": "todo", "points": i % 13})
	}
	get := func(b *testing.B, target string) {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, target, nil))
		if reply.Code != http.StatusOK {
			b.Fatal(reply.Body)
		}
	}
	for _, c := range [][2]string{{"refresh", "/"}, {"refresh of a search", "/?q=todo"}, {"one row", "/row?model=tasks&id=t050000"}} {
		b.Run(c[0], func(b *testing.B) {
			get(b, c[1])
			for b.Loop() {
				get(b, c[1])
			}
		})
	}
	b.Run("new search", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			get(b, fmt.Sprint("/?q=task+", 1000+i))
		}
	})
}
