package ablotest

import (
	"net/http"
	"time"
)

// mintedMark follows the prefix of each minted key, so that a later run of the server can tell it from a plain key.
const mintedMark = "minted_"

// mintedKey is the part of a minted key that changes.
type mintedKey struct {
	*participant
	life             time.Duration
	expiresAt        time.Time
	rotated, revoked bool
}

// mint makes a new key for holder, and returns it with its plain text.
func (s *Server) mint(holder participant, life time.Duration) (*mintedKey, string) {
	holder.capabilityID = s.newID("cap_")
	key := &mintedKey{participant: &holder, life: life, expiresAt: time.Now().Add(s.clock.lasts(life))}
	token := s.newID(holder.keyPrefix + "_" + mintedMark)
	s.callers[token], s.keyring[holder.capabilityID] = &holder, key
	return key, token
}

// keyLife caps the life that was asked for.
func (s *Server) keyLife(seconds int64) time.Duration {
	if float64(seconds) >= s.config.maxKeyLife.Seconds() {
		return s.config.maxKeyLife
	}
	return time.Duration(max(seconds, 0)) * time.Second
}

// checkLive refuses a minted key that has ended.
func (s *Server) checkLive(p *participant) *refusal {
	switch key := s.keyring[p.capabilityID]; {
	case key == nil:
		return nil
	case key.revoked, p.branch != nil && p.branch.gone():
		return refuse(http.StatusUnauthorized, "apikey_revoked", "The API key was revoked.")
	case time.Now().Before(key.expiresAt):
		return nil
	case key.rotated && !s.legacy():
		return refuse(http.StatusUnauthorized, "apikey_rotation_expired", "The API key was rotated, and its grace period is over.")
	}
	return refuse(http.StatusUnauthorized, "apikey_expired", "The API key has expired.")
}

func forSecretKeys(handle handler) handler {
	return func(s *Server, c *call) (any, *refusal) {
		if c.caller.keyPrefix != "sk" { // Guess: the code is not published.
			return nil, deny("capability.mint")
		}
		return handle(s, c)
	}
}

// onMintedKey finds the key that the path names, among those of the caller's branch.
func onMintedKey(handle func(*Server, *call, *mintedKey) (any, *refusal)) handler {
	return forSecretKeys(func(s *Server, c *call) (any, *refusal) {
		key := s.keyring[c.PathValue("id")]
		if key == nil || key.branch != c.caller.branch {
			return nil, noCapability(c.PathValue("id"))
		}
		return handle(s, c, key)
	})
}

func noCapability(id string) *refusal {
	return refuse(http.StatusNotFound, "capability_not_found", "There is no capability %q.", id)
}
