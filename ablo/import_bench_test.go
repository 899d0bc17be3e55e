package ablo_test

import (
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// BenchmarkImport compares rows a second when each request takes 50 ms.
func BenchmarkImport(b *testing.B) {
	measure := func(name string, rows int, write func(*ablo.Model[parcel]) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				sim := ablotest.New()
				sim.Inject(ablotest.Fault{Delay: 50 * time.Millisecond})
				if err := write(parcels(sim)); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
	measure("Create", 1, func(m *ablo.Model[parcel]) error {
		_, err := m.Create(b.Context(), parcel{N: 1})
		return err
	})
	const rows = 20_000
	measure("Import", rows, func(m *ablo.Model[parcel]) error {
		_, err := m.Import(b.Context(), "load", numbered(rows))
		return err
	})
}
