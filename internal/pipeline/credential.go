package pipeline

import (
	"context"
	"errors"
	"strings"
)

const bearer = "Bearer "

// Credential returns the Authorization header for the next attempt. It is a
// function so that no way of printing a client can show the key.
type Credential func(ctx context.Context) (authorization string, err error)

// FixedKey returns a credential that always presents key.
func FixedKey(key string) (Credential, error) {
	authorization, err := authorizationFor(key)
	if err != nil {
		return nil, err
	}
	return func(context.Context) (string, error) { return authorization, nil }, nil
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

func isVisibleASCII(s string) bool {
	for i := range len(s) {
		if s[i] < '!' || s[i] > '~' {
			return false
		}
	}
	return true
}
