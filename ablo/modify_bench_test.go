package ablo_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

// BenchmarkModifyList shows how Modify grows with a list whose elements have unseen members.
func BenchmarkModifyList(b *testing.B) {
	for _, c := range []struct {
		name string
		edit func(*basket) error
	}{
		{"edit one", func(row *basket) error { row.Items[len(row.Items)/2].Qty++; return nil }},
		{"reverse", func(row *basket) error { slices.Reverse(row.Items); return nil }},
	} {
		for _, size := range []int{1000, 10000} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				stored := `{"data":{"id":"r1","items":[` + repeated(size, `{"sku":"sku-#","qty":1,"price":#}`) + `]},"stamp":7,"claims":[]}`
				transport := benchReply(func(req *http.Request) string {
					if req.Method == http.MethodGet {
						return stored
					}
					return fmt.Sprintf(`{"object":"commit_receipt","clientTxId":%q,"serverTxId":"s1","success":true,"ops":1,"status":"confirmed","lastSyncId":9}`,
						req.Header.Get("Idempotency-Key"))
				})
				client, err := ablo.NewClient(ablo.WithAPIKey(benchKey), ablo.WithBaseURL(benchOrigin), ablo.WithHTTPClient(&http.Client{Transport: transport}))
				if err != nil {
					b.Fatal(err)
				}
				baskets := ablo.NewModel[basket](client, "rows")
				b.ReportAllocs()
				for b.Loop() {
					if row, err := baskets.Modify(b.Context(), "r1", c.edit); err != nil || row.Stamp != 9 {
						b.Fatalf("got stamp %d and %v, want the write's stamp", row.Stamp, err)
					}
				}
			})
		}
	}
}
