package header

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
)

// RateLimit is an allowance and what is left of it.
type RateLimit struct {
	// Limit is the allowance and Remaining its unspent part; -1 if not stated.
	Limit, Remaining int64
	// Reset is when the allowance refills; zero if not stated.
	Reset time.Time
	// Window is the span that Limit applies to; zero if not stated.
	Window time.Duration
}

// Policy is one of the limits that a reply names.
type Policy struct {
	// Name is empty for the limit in the x-ratelimit-* headers.
	Name string
	// Unit is what the limit counts: "requests" unless the server says otherwise.
	Unit string
	RateLimit
}

const (
	requestUnit = "requests"
	// maxPolicies bounds the work of pairing the two lists by name.
	maxPolicies = 64
)

var unstated = Policy{Unit: requestUnit, RateLimit: RateLimit{Limit: -1, Remaining: -1}}

// ParseRateLimit returns the tightest limit on requests in the x-ratelimit-*,
// RateLimit and RateLimit-Policy headers: the one with the fewest left, then the
// latest reset, then the lowest rate. Reset is on the clock that now is from.
func ParseRateLimit(h http.Header, now time.Time) (RateLimit, bool) {
	var (
		onStack  [4]Policy
		tightest RateLimit
		found    bool
	)
	for _, p := range appendPolicies(onStack[:0], h, now) {
		if p.Unit == requestUnit && (!found || tighter(p.RateLimit, tightest)) {
			tightest, found = p.RateLimit, true
		}
	}
	if !found {
		return unstated.RateLimit, false
	}
	return tightest, true
}

// MayStateRateLimit is a quick test for whether a reply can say how many requests are left.
func MayStateRateLimit(h http.Header) bool {
	return h["Ratelimit"] != nil || h["X-Ratelimit-Remaining"] != nil
}

// Policies returns the limits that a reply names, in any unit; at most 64 named ones.
func Policies(h http.Header, now time.Time) []Policy { return appendPolicies(nil, h, now) }

func tighter(a, b RateLimit) bool {
	return cmp.Or(
		cmp.Compare(orEndless(a.Remaining), orEndless(b.Remaining)),
		b.Reset.Compare(a.Reset),
		cmp.Compare(a.perSecond(), b.perSecond()),
	) < 0
}

func (l RateLimit) perSecond() float64 { return orEndless(l.Limit) / max(l.Window.Seconds(), 1) }

func orEndless(n int64) float64 {
	if n < 0 {
		return math.Inf(1)
	}
	return float64(n)
}

// appendPolicies spells header names in canonical form, which spares an allocation each.
func appendPolicies(policies []Policy, h http.Header, now time.Time) []Policy {
	policies = mergeList(policies, h["Ratelimit-Policy"], now)
	policies = mergeList(policies, h["Ratelimit"], now)

	p := unstated
	p.Limit, p.Remaining = Count(h, "X-Ratelimit-Limit"), Count(h, "X-Ratelimit-Remaining")
	p.Reset = resetTime(h, now)
	if p != unstated {
		policies = append(policies, p)
	}
	return policies
}

// mergeList adds items such as `"name";q=600;w=12` and `"name";r=5;t=8` to the policy of that name.
func mergeList(policies []Policy, lines []string, now time.Time) []Policy {
	for _, list := range lines {
		for list != "" {
			var item string
			item, list = cutUnquoted(list, ',')
			name, params := cutUnquoted(item, ';')
			name = unquote(name)
			if i := slices.IndexFunc(policies, func(p Policy) bool { return p.Name == name }); i >= 0 {
				policies[i] = policies[i].with(params, now)
			} else if p := unstated.with(params, now); p.RateLimit != unstated.RateLimit && len(policies) < maxPolicies {
				p.Name = name
				policies = append(policies, p)
			}
		}
	}
	return policies
}

func (p Policy) with(params string, now time.Time) Policy {
	for params != "" {
		var param string
		param, params = cutUnquoted(params, ';')
		key, value, _ := strings.Cut(param, "=")
		switch n := count(value); {
		case key == "qu":
			p.Unit = unquote(value)
		case n < 0:
		case key == "q":
			p.Limit = n
		case key == "w":
			p.Window = duration(n)
		case key == "r":
			p.Remaining = n
		case key == "t":
			p.Reset = now.Add(duration(n))
		}
	}
	return p
}

// resetTime reads x-ratelimit-reset.
//
// Guess: its unit is not published, so size tells apart the customary three:
// seconds to wait, Unix seconds and Unix milliseconds.
func resetTime(h http.Header, now time.Time) time.Time {
	value, ok := Text(h, "X-Ratelimit-Reset")
	if !ok {
		return time.Time{}
	}
	var at time.Time
	switch n := wholeSeconds(value); {
	case n >= 1e12:
		at = time.UnixMilli(min(n, maxUnix*1000))
	case n >= 1e9:
		at = time.Unix(n, 0)
	case n >= 0:
		return now.Add(duration(n))
	default:
		var err error
		if at, err = time.Parse(time.RFC3339, value); err != nil {
			return time.Time{}
		}
	}
	return now.Add(at.Sub(Date(h, now)))
}

// cutUnquoted cuts s at the first sep outside a quoted string, and trims the first part.
func cutUnquoted(s string, sep byte) (before, after string) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == sep && !quoted:
			return strings.TrimSpace(s[:i]), s[i+1:]
		}
	}
	return strings.TrimSpace(s), ""
}

var unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

func unquote(s string) string {
	s = strings.TrimSuffix(strings.TrimPrefix(s, `"`), `"`)
	if strings.Contains(s, `\`) {
		return unescaper.Replace(s)
	}
	return s
}
