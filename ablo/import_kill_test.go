package ablo_test

import (
	"bufio"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

var (
	importRows = flag.Int("import.rows", 6000, "rows in TestImportSurvivesAKill")
	importURL  = flag.String("import.url", "", "makes TestImportSurvivesAKill the child, which imports to this simulator")
)

const childLine = "written %d skipped %d heap %d\n"

func TestImportSurvivesAKill(t *testing.T) {
	if *importURL != "" {
		importAsChild(t)
		return
	}
	sim := ablotest.New()
	server := httptest.NewServer(sim)
	defer server.Close()

	first := runImportChild(t, server.URL, *importRows/2)
	second := runImportChild(t, server.URL, 0)
	if second.Skipped < first.Written || second.Written == 0 || second.Written+second.Skipped != *importRows {
		t.Errorf("the killed run reached %+v, and the next %+v", first, second)
	}
	wantParcelsOnce(t, sim, *importRows)
}

// runImportChild kills the child once it has written killAt rows, unless that is 0.
func runImportChild(t *testing.T, url string, killAt int) (last ablo.ImportProgress) {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0], //nolint:gosec // this test binary
		"-test.run=^TestImportSurvivesAKill$", "-import.url="+url, "-import.rows="+strconv.Itoa(*importRows))
	output, err := child.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	// The child waits for a byte after each chunk, so it cannot outrun the kill.
	goOn, err := child.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	start := time.Now()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	var peaks [10]int // by tenth of the input
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var heap int
		if _, err := fmt.Sscanf(lines.Text()+"\n", childLine, &last.Written, &last.Skipped, &heap); err != nil {
			t.Log("child:", lines.Text())
			continue
		}
		tenth := (last.Written + last.Skipped - 1) * 10 / *importRows
		peaks[tenth] = max(peaks[tenth], heap>>20)
		if heap > 48<<20 {
			t.Errorf("the child's heap is %d MiB at %+v", heap>>20, last)
		}
		if killAt > 0 && last.Written >= killAt {
			err = child.Process.Kill()
		} else {
			_, err = goOn.Write([]byte{0})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := child.Wait(); (err != nil) != (killAt > 0) {
		t.Fatalf("the child ended with %v", err)
	}
	t.Logf("%+v in %.1f s; peak heap in MiB by tenth of the input: %v", last, time.Since(start).Seconds(), peaks)
	return last
}

func importAsChild(t *testing.T) {
	t.Helper()
	client, err := ablo.NewClient(ablo.WithBaseURL(*importURL), ablo.WithAPIKey(ablotest.APIKey))
	if err != nil {
		t.Fatal(err)
	}
	_, err = ablo.NewModel[parcel](client, "parcels").Import(t.Context(), "load", numbered(*importRows),
		ablo.OnImportProgress(func(p ablo.ImportProgress) {
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			fmt.Printf(childLine, p.Written, p.Skipped, memory.HeapAlloc)
			if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
		}))
	if err != nil {
		t.Fatal(err)
	}
}
