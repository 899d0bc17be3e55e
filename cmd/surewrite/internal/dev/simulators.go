package dev

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind/postwindtest"
	"github.com/surewrite/surewrite/simtest"
)

// simulators is the pair that the port serves.
type simulators struct {
	ablo     *ablotest.Server
	postwind *postwindtest.Server
}

var generations = map[string]ablotest.Generation{"newest": ablotest.Newest, "0.55": ablotest.V055}

func newSimulators(s settings) (simulators, error) {
	generation, known := generations[s.generation]
	if !known {
		return simulators{}, fmt.Errorf("--generation %q: give newest or 0.55", s.generation)
	}
	requests, window, err := parseRateLimit(s.rateLimit)
	if err != nil {
		return simulators{}, err
	}
	faults, err := networkFaults(s.latency, s.loseReplies)
	if err != nil {
		return simulators{}, err
	}
	// With a fixed seed, a restart would hand out the ids of earlier rows and claims again.
	seed := rand.Uint64() //nolint:gosec // It guards nothing.
	options := []ablotest.Option{
		ablotest.WithSeed(seed), ablotest.WithGeneration(generation),
		ablotest.WithRateLimit(requests, window), ablotest.WithoutRequestBodies(),
	}
	if s.databaseLag < 0 {
		return simulators{}, fmt.Errorf("--database %v: the lag must not be negative", s.databaseLag)
	}
	if s.connected {
		options = append(options, ablotest.WithConnectedDatabase(s.databaseLag))
	}
	if s.schema != "" {
		models, err := ablotest.ReadSchema(s.schema)
		if err != nil {
			return simulators{}, err
		}
		options = append(options, ablotest.WithSchema(models...))
	}
	if s.data != "" {
		// No run makes a change each microsecond, so this lies above every position
		// of earlier runs: their cursors are refused and their reads are stale.
		options = append(options, ablotest.WithLogStart(time.Now().UnixMicro()))
	}
	sims := simulators{
		ablo:     ablotest.New(options...),
		postwind: postwindtest.New(postwindtest.WithSeed(seed), postwindtest.WithRateLimit(requests, window)),
	}
	sims.ablo.Inject(faults...)
	sims.postwind.Inject(faults...)
	return sims, nil
}

func parseRateLimit(text string) (int, time.Duration, error) {
	if text == "" {
		return 0, 0, nil
	}
	count, span, _ := strings.Cut(text, "/")
	requests, countErr := strconv.Atoi(count)
	window, spanErr := time.ParseDuration(span)
	if countErr != nil || spanErr != nil || requests < 1 || window <= 0 {
		return 0, 0, fmt.Errorf("--rate-limit %q: give requests and a window, such as 600/12s", text)
	}
	return requests, window, nil
}

func networkFaults(latency time.Duration, lostShare float64) ([]simtest.Fault, error) {
	if latency < 0 {
		return nil, fmt.Errorf("--latency %v: it must not be negative", latency)
	}
	if !(lostShare >= 0 && lostShare <= 1) { // also NaN
		return nil, fmt.Errorf("--lose-replies %v: give a share from 0 to 1, such as 0.1", lostShare)
	}
	// A request meets only the first fault that strikes, so each carries the latency.
	var faults []simtest.Fault
	if lostShare > 0 {
		faults = append(faults, simtest.Fault{LoseReply: true, Chance: lostShare, Delay: latency})
	}
	if latency > 0 {
		faults = append(faults, simtest.Fault{Delay: latency})
	}
	return faults, nil
}
