package workloads

import (
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// A lag is how long the connected database leaves writes queued during a run.
type lag struct {
	name   string
	mean   time.Duration
	option func(start time.Time) ablotest.Option
}

var everyLag = []lag{steady(0), steady(100 * time.Millisecond), steady(time.Second), varying, steady(5 * time.Second), drifting, jumping}

func steady(d time.Duration) lag {
	return overTime(d.String(), d, func(time.Duration) time.Duration { return d })
}

// varying gives each write a random lag between 0.5 and 1.5 s.
var varying = lag{"varying", time.Second, func(time.Time) ablotest.Option { return ablotest.WithConnectedDatabase(time.Second) }}

// drifting climbs from 200 ms to 3.2 s in 30 s, and falls back in the next 30.
var drifting = overTime("drifting", 1700*time.Millisecond, func(elapsed time.Duration) time.Duration {
	phase := elapsed % time.Minute
	return 200*time.Millisecond + min(phase, time.Minute-phase)/10
})

// jumping changes between 3 s and 200 ms every 10 s.
var jumping = overTime("jumping", 1600*time.Millisecond, func(elapsed time.Duration) time.Duration {
	if elapsed%(20*time.Second) < 10*time.Second {
		return 3 * time.Second
	}
	return 200 * time.Millisecond
})

func overTime(name string, mean time.Duration, after func(elapsed time.Duration) time.Duration) lag {
	return lag{name, mean, func(start time.Time) ablotest.Option {
		return ablotest.WithDatabaseLag(func() time.Duration { return after(time.Since(start)) })
	}}
}
