package pipeline

import (
	"crypto/sha256"
	"maps"
	"net/http"
	"sync"
	"weak"
)

// generationSize is how many callers one generation of a [PerKey] holds.
const generationSize = 16_384

// PerKey holds one V for each pair of server and credential, so that clients
// derived for the same tenant share state. It keeps the values of the latest
// 16,384 to 32,768 callers even if nothing uses them. An older value is found
// for as long as something else refers to it, and then costs nothing.
type PerKey[V any] struct {
	mu sync.Mutex
	// all finds every value that exists, without keeping it alive.
	all map[caller]weak.Pointer[V]
	// recent and older keep values alive. When recent is full, it replaces older.
	recent, older map[*V]struct{}
}

type caller struct {
	server   string
	identity [sha256.Size]byte
	client   *http.Client // nil unless values are kept apart by it
	variant  string
	check    string // the name of the pipeline's check of writes, if client is set
}

func (p *Pipeline) caller() caller {
	return caller{server: p.server, identity: p.config.Credential.identity}
}

// SameCaller reports whether two pipelines present one credential to one server.
func (p *Pipeline) SameCaller(other *Pipeline) bool { return p.caller() == other.caller() }

// For returns the value for p's caller, made by create if there is none.
func (k *PerKey[V]) For(p *Pipeline, create func() *V) *V { return k.find(p.caller(), create) }

// ForVariant is For with a value of its own for each variant, which is any text that tells two uses of one key apart.
func (k *PerKey[V]) ForVariant(p *Pipeline, variant string, create func() *V) *V {
	who := p.caller()
	who.variant = variant
	return k.find(who, create)
}

// ForHTTPClient is ForVariant with a value of its own for each HTTP client that the caller sends through.
func (k *PerKey[V]) ForHTTPClient(p *Pipeline, variant string, create func() *V) *V {
	who := p.caller()
	who.client, who.variant, who.check = p.config.client, variant, p.writeCheck.name
	return k.find(who, create)
}

func (k *PerKey[V]) find(who caller, create func() *V) *V {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.all == nil {
		k.all, k.recent = map[caller]weak.Pointer[V]{}, map[*V]struct{}{}
	}
	value := k.all[who].Value()
	if value == nil {
		value = create()
		k.all[who] = weak.Make(value)
	}
	k.recent[value] = struct{}{}
	if len(k.recent) == generationSize {
		k.older, k.recent = k.recent, map[*V]struct{}{}
		maps.DeleteFunc(k.all, func(_ caller, v weak.Pointer[V]) bool { return v.Value() == nil })
	}
	return value
}
