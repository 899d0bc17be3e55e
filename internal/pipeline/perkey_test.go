package pipeline

import (
	"crypto/sha256"
	"net/http"
	"runtime"
	"strconv"
	"testing"
)

// tenantState is too large for the allocator to pack with others, so each is collected alone.
type tenantState struct{ uses [4]int }

func newTenantState() *tenantState { return new(tenantState) }

func tenant(n int) *Pipeline {
	identity := sha256.Sum256([]byte(strconv.Itoa(n)))
	return &Pipeline{config: Config{Credential: Credential{identity: identity}, client: http.DefaultClient}}
}

func TestPerKeyKeepsAnUnusedValueAcrossCollections(t *testing.T) {
	var byKey, byClient PerKey[tenantState]
	for round := range 4 {
		byKey.For(tenant(0), newTenantState).uses[0]++
		byClient.ForHTTPClient(tenant(0), "", newTenantState).uses[0]++
		for n := range generationSize - 1 {
			byKey.For(tenant(1+round*generationSize+n), newTenantState)
		}
		runtime.GC()
	}
	if a, b := byKey.For(tenant(0), newTenantState).uses[0], byClient.ForHTTPClient(tenant(0), "", newTenantState).uses[0]; a != 4 || b != 4 {
		t.Errorf("the values remember %d and %d uses, want 4 each", a, b)
	}
}

func TestPerKeyStaysBoundedAndNeverDuplicatesAValueInUse(t *testing.T) {
	var states PerKey[tenantState]
	inUse := states.For(tenant(0), newTenantState)
	for n := 1; n <= 100_000; n++ {
		states.For(tenant(n), newTenantState)
		if n%generationSize == 0 {
			runtime.GC()
		}
	}
	if n := len(states.all); n > 4*generationSize {
		t.Errorf("%d of 100,000 tenants are remembered, want at most %d", n, 4*generationSize)
	}
	if states.For(tenant(0), newTenantState) != inUse {
		t.Error("a value that is in use was made again")
	}
}
