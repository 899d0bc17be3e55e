package rowjson

import (
	"testing"
	"time"
)

func BenchmarkDecode(b *testing.B) {
	for name, data := range map[string]string{
		"ordinary":  `{"id":"r1","title":"Ship it","price":19.99,"at":"2027-01-02T00:00:00Z"}`,
		"respelled": `{"id":"r1","title":"Ship it","price":"19.99","at":"2027-01-02 00:00:00"}`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				var row struct {
					ID    string    `json:"id"`
					Title string    `json:"title"`
					Price float64   `json:"price"`
					At    time.Time `json:"at"`
				}
				if err := Decode([]byte(data), &row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
