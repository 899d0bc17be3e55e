package pipeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
)

const bearer = "Bearer "

// Credential supplies the Authorization header. It keeps the key inside a
// function, so that no way of printing a client can show it.
type Credential struct {
	// header is told which value, if any, the server has just called expired.
	header func(ctx context.Context, expired string) (string, error)
	// identity is equal for credentials that are known to be the same caller.
	identity [sha256.Size]byte
	// caller says whom a key acts as. It is nil if the key never changes.
	caller func(ctx context.Context, p *Pipeline, authorization string) (string, error)
}

// FixedKey returns a credential that always presents key.
func FixedKey(key string) (Credential, error) {
	authorization, err := authorizationFor(key)
	if err != nil {
		return Credential{}, err
	}
	return fixed(authorization, sha256.Sum256([]byte(authorization))), nil
}

func fixed(authorization string, identity [sha256.Size]byte) Credential {
	return Credential{header: func(context.Context, string) (string, error) { return authorization, nil }, identity: identity}
}

// Same reports whether two credentials are known to be the same caller.
func (c Credential) Same(other Credential) bool { return c.identity == other.identity }

// DerivedFrom returns c as the same caller as every credential that is derived from parent under that name.
func (c Credential) DerivedFrom(parent Credential, name string) Credential {
	c.identity = sha256.Sum256(append(parent.identity[:], name...))
	return c
}

// HasPrefix reports whether the key in use starts with prefix.
func (c Credential) HasPrefix(ctx context.Context, prefix string) (bool, error) {
	authorization, err := c.header(ctx, "")
	return strings.HasPrefix(authorization, bearer+prefix), err
}

func authorizationFor(key string) (string, error) {
	key = trimPasted(key)
	switch {
	case key == "":
		return "", errors.New("the API key is empty")
	case strings.HasPrefix(key, bearer):
		return "", errors.New(`the API key starts with "Bearer ": give the key alone`)
	case strings.ContainsAny(key[:1], `"'`):
		return "", errors.New("the API key starts with a quotation mark: give the key alone")
	case !isVisibleASCII(key):
		return "", errors.New("the API key holds a space, a line break or a character outside ASCII")
	}
	return bearer + key, nil
}

// Key returns the key in use, which is a secret. expired is one that the server has called so, or empty.
func (c Credential) Key(ctx context.Context, expired string) (string, error) {
	authorization, err := c.header(ctx, bearer+expired)
	return strings.TrimPrefix(authorization, bearer), err
}
