package mirror_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/mirror"
)

const benchRows, benchPage = 1_000_000, 1000

// pages makes up its rows as they are asked for, so that the heap holds the client's alone.
type pages struct{}

func (pages) RoundTrip(r *http.Request) (*http.Response, error) {
	body := `{"data":[],"has_more":false}`
	if strings.Contains(r.URL.Path, "/models/") {
		first, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		rows := make([]string, benchPage)
		for i := range rows {
			rows[i] = fmt.Sprintf(`{"id":"row-%d","title":"A title for row %[1]d","count":3,"shelf":"top","tags":["a","b"]}`, first+i)
		}
		body = fmt.Sprintf(`{"data":[%s],"has_more":%v,"next_cursor":"%d","stamp":0}`, strings.Join(rows, ","), first+benchPage < benchRows, first+benchPage)
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkMillionRows(b *testing.B) {
	type flat struct {
		ID    string `json:"id"`
		Title string `json:"title"`
		Count int    `json:"count"`
	}
	b.Run("flat", besideAMap[flat])
	b.Run("pointers", besideAMap[item])
}

func besideAMap[T any](b *testing.B) {
	model := ablo.NewModel[T](must(ablo.NewClient(ablo.WithAPIKey("sk_test_key"), ablo.WithHTTPClient(&http.Client{Transport: pages{}}))), "items")
	ids := make([]string, benchRows)
	for i := range ids {
		ids[i] = fmt.Sprint("row-", i*7919%benchRows)
	}
	empty, plain := liveBytes(), map[string]T{}
	for row, err := range model.All(b.Context(), ablo.Query{}) {
		plain[row.ID] = must(row, err).Data
	}
	withMap := liveBytes()
	view := must(mirror.Start(b.Context(), model))
	withBoth := liveBytes()
	var lock sync.RWMutex
	b.Run("map", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			lock.RLock()
			row := plain[ids[i%benchRows]]
			lock.RUnlock()
			runtime.KeepAlive(row)
		}
		b.ReportMetric((withMap-empty)/benchRows, "B/row")
	})
	b.Run("mirror", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			view.Get(ids[i%benchRows])
		}
		b.ReportMetric((withBoth-withMap)/benchRows, "B/row")
	})
}
