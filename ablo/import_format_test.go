package ablo_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// The keys and marks in this file were recorded from v0.1.0. They are a stored
// format: if one changes, an import begun with that version cannot resume.

var importMark = regexp.MustCompile(`import:\d+:\d+:\w+:[0-9a-f]+`)

type variedRow struct {
	ID     string          `json:"id,omitempty"`
	Text   string          `json:"text"`
	Float  float64         `json:"float"`
	Small  float32         `json:"small,omitempty"`
	Quoted int64           `json:"quoted,string"`
	Number json.Number     `json:"number,omitempty"`
	Raw    json.RawMessage `json:"raw,omitempty"`
	Bytes  []byte          `json:"bytes"`
	At     time.Time       `json:"at,omitzero"`
	Next   *variedRow      `json:"next,omitempty"`
	Loose  map[string]any  `json:"loose"`
}

func drawVariedRow(r *rand.Rand) variedRow {
	texts := []string{"", `<a href="x">&</a>`, "café \u2028\u2029 😀", "tab\t\n\b\f\x01\x7f\\/", "\ufffd", strings.Repeat("long ", 1500)}
	floats := []float64{0, 0.1, -2.5, 1e-7, 1e15, 1<<53 - 1, 1.0 / 3, 5e-324}
	row := variedRow{Text: texts[r.IntN(len(texts))], Float: floats[r.IntN(len(floats))], Quoted: r.Int64()}
	if r.IntN(2) == 0 {
		row.Small, row.Number, row.Bytes = 0.1, "1.50", []byte{0xff, 0, '<'}
		row.Raw = json.RawMessage(`{ "z": [1.0, 1E2, "<\u00e9>"], "a": null }`)
		row.At = time.Unix(r.Int64N(2e9), r.Int64N(1e9)).In(time.FixedZone("", 3600))
		row.Loose = map[string]any{"b<": []any{1, "&", nil, true}, "a": map[int]float64{10: 1e-9, 9: 2}, "é": []string{}}
	}
	if r.IntN(4) == 0 {
		row.Next = new(drawVariedRow(r))
	}
	return row
}

// variedRows gives an id to every third row, and makes a row of type T of each.
func variedRows[T any](as func(variedRow) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r := rand.New(rand.NewPCG(11, 3))
		for n := range 1200 {
			row := drawVariedRow(r)
			if n%3 == 0 {
				row.ID = fmt.Sprint("row-", n)
			}
			if n > 650 {
				row.Text, row.Next = row.Text[:min(len(row.Text), 3)], nil // small enough to fill a chunk by count
			}
			if !yield(as(row), nil) {
				return
			}
		}
	}
}

// sentChunks returns the key and the mark of each chunk that reached sim.
func sentChunks(sim *ablotest.Server) (chunks []string) {
	for _, req := range sim.Requests() {
		if mark := importMark.Find(req.Body); mark != nil {
			chunks = append(chunks, req.Header.Get("Idempotency-Key")+" "+string(mark))
		}
	}
	return chunks
}

func wantImportFormat[T any](t *testing.T, as func(variedRow) T, want []string) {
	t.Helper()
	sim := ablotest.New()
	if _, err := ablo.NewModel[T](sim.Client(), "rows").Import(t.Context(), "load", variedRows(as), ablo.ImportInFlight(1)); err != nil {
		t.Fatal(err)
	}
	if got := sentChunks(sim); !slices.Equal(got, want) {
		t.Errorf("the chunks are\n%#v\nwant\n%#v", got, want)
	}
}

func TestImportFormatOfStructs(t *testing.T) {
	wantImportFormat(t, func(row variedRow) variedRow { return row }, []string{
		"import:rows:load:0 import:1:247:false:3ccad04057136023a0f69ef8965df8d8",
		"import:rows:load:1 import:248:524:false:69c55e0983fe3082a5f8ebb1b6bf282e",
		"import:rows:load:2 import:525:1024:false:66359fd1d13f758d2ae52af5bfa42d73",
		"import:rows:load:3 import:1025:1200:true:1e5f23b45878cb13b793bb5c7220ba3f",
	})
}

func TestImportFormatOfMaps(t *testing.T) {
	wantImportFormat(t, func(row variedRow) ablo.Fields {
		fields := ablo.Fields{"text": row.Text, "<whole>": row, "float": row.Float}
		if row.ID != "" {
			fields["id"] = row.ID
		}
		return fields
	}, []string{
		"import:rows:load:0 import:1:148:false:d8659c0d43a05fa7b0b8701a55218589",
		"import:rows:load:1 import:149:315:false:02d66814d9252673b3b1d69c7219bdb8",
		"import:rows:load:2 import:316:476:false:1bcd3e8698d1a47cdb7bd3efabd39c15",
		"import:rows:load:3 import:477:605:false:d9cbb2761af289491f41c07e6ce7658c",
		"import:rows:load:4 import:606:1105:false:31765d46112e800393338861a572f3e7",
		"import:rows:load:5 import:1106:1200:true:a8045da7f0b23643e8348dbcc5bd96b0",
	})
}

// rewritingLink edits the body of each request on its way to a simulator.
type rewritingLink struct {
	sim     *ablotest.Server
	rewrite func([]byte) []byte
}

func (l rewritingLink) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body == nil {
		return l.sim.RoundTrip(req)
	}
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	body = l.rewrite(body)
	req = req.Clone(req.Context())
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return l.sim.RoundTrip(req)
}

func TestImportResumesPastAWrittenValueThatIsNowRefused(t *testing.T) {
	const (
		lossy, standIn = "12345678901234.5678", "0.015625"
		oldMark        = "import:1:500:false:1029f89c088c5319e368bac0281e33a4"
	)
	type amount struct {
		Sum json.Number `json:"sum"`
	}
	amounts := func(seventh json.Number, failAt int) iter.Seq2[amount, error] {
		return func(yield func(amount, error) bool) {
			for n := 1; n <= 600; n++ {
				row, err := amount{json.Number(fmt.Sprint(n))}, error(nil)
				switch n {
				case 7:
					row.Sum = seventh
				case failAt:
					err = io.ErrUnexpectedEOF
				}
				if !yield(row, err) {
					return
				}
			}
		}
	}
	// The link turns the first chunk into the one that v0.1.0 sent.
	sim := ablotest.New()
	old := sim.Client(ablo.WithHTTPClient(&http.Client{Transport: rewritingLink{sim, func(body []byte) []byte {
		return importMark.ReplaceAll(bytes.ReplaceAll(body, []byte(standIn), []byte(lossy)), []byte(oldMark))
	}}}))
	if _, err := ablo.NewModel[amount](old, "rows").Import(t.Context(), "load", amounts(standIn, 550)); !errors.Is(err, ablo.ErrPartlyApplied) {
		t.Fatalf("the first run gave %v", err)
	}

	report, err := ablo.NewModel[amount](sim.Client(), "rows").Import(t.Context(), "load", amounts(lossy, 0))
	if err != nil || report.Skipped != 500 || report.Written != 100 || len(sim.Rows("rows")) != 600 {
		t.Fatalf("got %+v and %v, with %d rows stored", report, err, len(sim.Rows("rows")))
	}
}
