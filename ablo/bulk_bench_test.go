package ablo_test

import (
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// forgetfulServer confirms every commit and stores nothing, so the heap is the writer's alone.
type forgetfulServer struct{}

func (forgetfulServer) RoundTrip(r *http.Request) (*http.Response, error) {
	receipt := `{"object":"commit_receipt","status":"confirmed","success":true,"lastSyncId":1,"clientTxId":"` + r.Header.Get("Idempotency-Key") + `"}`
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(receipt))}, nil
}

// BenchmarkBulkWriterHeap shows that the live heap does not grow with -benchtime.
func BenchmarkBulkWriterHeap(b *testing.B) {
	client := ablotest.New().Client(ablo.WithHTTPClient(&http.Client{Transport: forgetfulServer{}}))
	w, model := client.BulkWriter(b.Context()), ablo.NewModel[parcel](client, "parcels")
	var peak uint64
	for i := 1; b.Loop(); i++ {
		w.Add(model.UpdateOp(parcelID(i), ablo.Fields{"n": i}))
		if i%50_000 == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapAlloc)
		}
	}
	if err := w.Close(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(peak)/(1<<20), "live-MiB")
}
