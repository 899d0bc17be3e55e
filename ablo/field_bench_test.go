package ablo_test

import (
	"net/http"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func BenchmarkPatch(b *testing.B) {
	type task struct {
		Title   string  `json:"title"`
		Points  int     `json:"points"`
		OwnerID *string `json:"ownerId"`
	}
	var (
		title  = ablo.FieldOf(func(t *task) *string { return &t.Title })
		points = ablo.ScalarFieldOf(func(t *task) *int { return &t.Points })
		owner  = ablo.OptionalFieldOf(func(t *task) **string { return &t.OwnerID })
	)
	reply := benchReply(func(*http.Request) string {
		return `{"object":"commit_receipt","success":true,"status":"confirmed","lastSyncId":9}`
	})
	client, err := ablo.NewClient(ablo.WithAPIKey("sk_test_key"), ablo.WithHTTPClient(&http.Client{Transport: reply}))
	if err != nil {
		b.Fatal(err)
	}
	tasks := ablo.NewModel[task](client, "tasks")
	for name, patch := range map[string]func(string, int) ablo.Fields{
		"typed":   func(s string, n int) ablo.Fields { return tasks.Patch(title.Set(s), points.Set(n), owner.Set(s)) },
		"untyped": func(s string, n int) ablo.Fields { return ablo.Fields{"title": s, "points": n, "ownerId": s} },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := tasks.Update(b.Context(), "t1", patch("Ship", 300)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
