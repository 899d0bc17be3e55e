package pipeline

import (
	"crypto/sha256"
	"net/http"
	"runtime"
	"sync"
	"weak"
)

// PerKey holds one V for each pair of server and credential, for as long as
// anything uses it. Clients derived for the same tenant thus share state, and
// tenants that have gone cost nothing.
type PerKey[V any] struct {
	mu     sync.Mutex
	values map[caller]weak.Pointer[V]
}

type caller struct {
	server   string
	identity [sha256.Size]byte
	client   *http.Client // nil unless values are kept apart by it
}

func (p *Pipeline) caller() caller {
	return caller{server: p.server, identity: p.config.Credential.identity}
}

// SameCaller reports whether two pipelines present one credential to one server.
func (p *Pipeline) SameCaller(other *Pipeline) bool { return p.caller() == other.caller() }

// For returns the value for p's caller, made by create if there is none.
func (k *PerKey[V]) For(p *Pipeline, create func() *V) *V { return k.find(p.caller(), create) }

// ForHTTPClient is For with a value of its own for each HTTP client that the caller sends through.
func (k *PerKey[V]) ForHTTPClient(p *Pipeline, create func() *V) *V {
	who := p.caller()
	who.client = p.config.client
	return k.find(who, create)
}

func (k *PerKey[V]) find(who caller, create func() *V) *V {
	k.mu.Lock()
	defer k.mu.Unlock()
	if value := k.values[who].Value(); value != nil {
		return value
	}
	if k.values == nil {
		k.values = map[caller]weak.Pointer[V]{}
	}
	value := create()
	k.values[who] = weak.Make(value)
	runtime.AddCleanup(value, k.forget, who)
	return value
}

func (k *PerKey[V]) forget(who caller) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.values[who].Value() == nil {
		delete(k.values, who)
	}
}
